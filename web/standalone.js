// The start of the one file that `stackwell flame` writes.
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
    embedded.nodes.length ? explorer.element : make("p", { className: "empty" }, "Nothing was selected."),
  );
onStateChange(showEmbedded);
showEmbedded();
