// web/theme.ts: switches between the light and the dark colours of styles/base.css. The user's choice lasts in the
// browser's storage, and without one the page follows the system.
import { useLayoutEffect, useState } from "preact/hooks";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();
let choice = "";

function currentTheme(): string {
  return choice || (systemIsDark.matches ? "dark" : "light");
}

function applyTheme(): void {
  document.documentElement.dataset.theme = currentTheme();
  changes.dispatchEvent(new Event("change"));
}

/** Call it once, before the first rendering. */
export function startTheme(stored = ""): void {
  choice = stored;
  systemIsDark.addEventListener("change", applyTheme);
  applyTheme();
}

export function switchTheme(): void {
  choice = currentTheme() === "dark" ? "light" : "dark";
  localStorage.setItem("theme", choice);
  applyTheme();
}

/** Renders the component again when the theme changes, which a canvas needs. */
export function useTheme(): string {
  const [theme, setTheme] = useState(currentTheme);
  useLayoutEffect(() => {
    const follow = () => setTheme(currentTheme());
    changes.addEventListener("change", follow);
    return () => changes.removeEventListener("change", follow);
  }, []);
  return theme;
}

/** Returns the value of a CSS variable. */
export function themeValue(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}
