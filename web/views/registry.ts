// web/views/registry.ts: the table of views. To add one, write its component in this folder and add a row here.
import type { FunctionComponent } from "preact";
import type { Page } from "../page";
import type { Changes, State } from "../state";
import { Compare, fixedSides } from "./compare";
import { Explain } from "./explain";
import { Overview } from "./overview";
import { Profile } from "./profile";
import { Targets } from "./targets";

export interface View {
  /** This is the value of `view` in the URL. */
  name: string;
  title: string;
  Content: FunctionComponent<{ page: Page }>;
  hasRange: boolean;
  /** The view is of one service and event, and gets the controls that choose them. */
  hasSelection: boolean;
  /** If the view works out times of its own, this gives them as fixed times, for a link. */
  fixedTimes?: (page: Page) => Changes;
}

export const VIEWS: View[] = [
  { name: "overview", title: "Overview", Content: Overview, hasRange: true, hasSelection: false },
  { name: "profile", title: "Profile", Content: Profile, hasRange: true, hasSelection: true },
  { name: "diff", title: "Compare", Content: Compare, hasRange: true, hasSelection: true, fixedTimes: fixedSides },
  { name: "explain", title: "Explain", Content: Explain, hasRange: true, hasSelection: false },
  { name: "targets", title: "Targets", Content: Targets, hasRange: false, hasSelection: false },
];

/** A link with no view is to the Overview if it says nothing else. Otherwise it is a released link to a profile. */
export function viewOf(state: State): View {
  return VIEWS.find(({ name }) => name === state.view) ?? VIEWS[Object.values(state).some(Boolean) ? 1 : 0];
}
