// web/components/notices.tsx: the errors, warnings and placeholders that stand in for data or qualify it.
import type { ComponentChildren } from "preact";
import { OfflineError } from "../api";
import type { Loaded } from "../loading";
import { zoneName } from "../logic/format";
import { describeGap, losesData, summarizeGaps } from "../logic/messages";
import type { Gap } from "../logic/replies";

const MAX_LISTED_GAPS = 50;

export function Empty({ children }: { children: ComponentChildren }) {
  return <div class="empty">{children}</div>;
}

export function Loading() {
  return (
    <div class="empty loading" aria-busy="true">
      Loading…
    </div>
  );
}

export function Failure({ error, onRetry }: { error: Error; onRetry?: () => void }) {
  return (
    <p class="notice error" role="alert">
      {error.message} {onRetry && <button onClick={onRetry}>Try again</button>}
    </p>
  );
}

interface AwaitedProps<Data> {
  loaded: Loaded<Data>;
  onRetry?: () => void;
  class?: string;
  children: (data: Data) => ComponentChildren;
}

/** Shows data once it has come, or why it has not. Data about an earlier subject is dimmed until the new is there. */
export function Awaited<Data>({
  loaded: { data, error, isLoading },
  onRetry,
  class: className,
  children,
}: AwaitedProps<Data>) {
  return (
    <div class={className} aria-busy={isLoading}>
      {error && !(data && error instanceof OfflineError) && <Failure error={error} onRetry={onRetry} />}
      {data !== undefined ? children(data) : isLoading && <Loading />}
    </div>
  );
}

interface WarningsProps {
  warnings: string[];
  gaps?: Gap[];
  remarks?: string[];
}

/** Shows what qualifies a report: its warnings, the gaps in its range, and what the runtime has measured. */
export function Warnings({ warnings, gaps = [], remarks = [] }: WarningsProps) {
  const losses = gaps.filter(losesData);
  return (
    <div class="warnings">
      {remarks.length > 0 && <p class="muted remarks">{remarks.join(" ")}</p>}
      {warnings.filter(Boolean).map((text) => (
        <p class="notice">{text}</p>
      ))}
      {losses.length > 0 && (
        <details key="gaps" class="notice">
          <summary>{summarizeGaps(losses)}</summary>
          {losses.slice(0, MAX_LISTED_GAPS).map((gap) => (
            <p>{describeGap(gap)}</p>
          ))}
          <p class="muted">
            {losses.length > MAX_LISTED_GAPS && `These are the latest ${MAX_LISTED_GAPS}. `}Times are in {zoneName()}.
          </p>
        </details>
      )}
    </div>
  );
}
