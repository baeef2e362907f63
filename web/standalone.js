// web/standalone.js: the entry point of the self-contained HTML file that `stackwell flame` writes. It reads the
// profile from JSON that is embedded in the file, and shows it in an Explorer.
//
// That file joins this module and the modules that it needs into one script, by dropping their import lines. So in
// those modules each import must fit on one line, and no two may define the same top-level name.
import { applyTheme, make } from "./dom.js";
import { Explorer } from "./explorer.js";
import { onStateChange } from "./state.js";

/** @type {import("./tree.js").Profile} */
const embedded = JSON.parse(document.getElementById("profile")?.textContent ?? "");
const explorer = new Explorer(embedded);

function showEmbedded() {
  applyTheme("");
  explorer.update();
}

document.title = `${embedded.title} · Stackwell`;
document
  .querySelector("main")
  ?.append(
    make("h1", {}, embedded.title),
    make("p", { className: "muted" }, embedded.headline),
    ...embedded.remarks.map((remark) => make("p", { className: "muted" }, remark)),
    make("p", { className: "note" }, embedded.note ?? ""),
    embedded.nodes.length ? explorer.element : make("p", { className: "empty" }, "Nothing was selected."),
  );
onStateChange(showEmbedded);
showEmbedded();
