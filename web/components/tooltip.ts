// web/components/tooltip.ts: the page's one tooltip. It follows the pointer, so it bypasses rendering. Its role makes a
// screen reader speak what the keyboard has moved to.

const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", role: "status", hidden: true });

/** Shows lines of text beside a point, which is given in window coordinates, and keeps them inside the window. */
export function showTooltip(lines: string[], x: number, y: number): void {
  if (!tooltip.isConnected) document.body.append(tooltip);
  tooltip.textContent = lines.join("\n");
  tooltip.hidden = false;
  // The tooltip is measured at the left edge, where its last position cannot have narrowed it.
  tooltip.style.left = "0";
  const fitsBelow = y + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
  tooltip.style.top = `${fitsBelow ? y + 16 : Math.max(0, y - 16 - tooltip.offsetHeight)}px`;
}

export function hideTooltip(): void {
  tooltip.hidden = true;
}
