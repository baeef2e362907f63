// web/components/popups.tsx: panels and menus that open over the page. Each takes the keyboard focus, closes on Escape
// or when the user turns to something else, and gives the focus back.
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const WINDOW_MARGIN_PIXELS = 8;
const FOCUSABLE = "a, button, input, select";

export interface Place {
  x: number;
  y: number;
}

interface PopupProps {
  /** The top left corner is here, in window coordinates, unless the popup would then not fit. */
  at: Place;
  role: "dialog" | "menu";
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

function Popup({ at, role, title, onClose, children }: PopupProps) {
  const element = useRef<HTMLDivElement>(null);
  const opener = useRef(document.activeElement as HTMLElement);

  useLayoutEffect(() => {
    const popup = element.current as HTMLElement;
    const before = opener.current;
    (popup.querySelector<HTMLElement>("[autofocus]") ?? popup.querySelector<HTMLElement>(FOCUSABLE))?.focus({
      preventScroll: true,
    });
    return () => {
      if (popup.contains(document.activeElement)) before.focus({ preventScroll: true });
    };
  }, []);

  useLayoutEffect(() => {
    const popup = element.current as HTMLElement;
    const fit = (start: number, room: number) => `${Math.max(0, Math.min(start, room - WINDOW_MARGIN_PIXELS))}px`;
    popup.style.left = fit(at.x, document.documentElement.clientWidth - popup.offsetWidth);
    popup.style.top = fit(at.y, innerHeight - popup.offsetHeight);
  });

  useLayoutEffect(() => {
    // A click on the button that opened the popup closes it by itself.
    const button = opener.current.ariaHasPopup ? opener.current : null;
    const leave = ({ target }: Event) => element.current?.contains(target as Node) || target === button || onClose();
    const listening = new AbortController();
    for (const type of ["pointerdown", "focusin"]) addEventListener(type, leave, { signal: listening.signal });
    return () => listening.abort();
  }, [onClose]);

  function onKeyDown(event: JSX.TargetedKeyboardEvent<HTMLDivElement>) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") onClose();
    if (!step || event.target instanceof HTMLSelectElement) return;
    const items = [...event.currentTarget.querySelectorAll<HTMLElement>(FOCUSABLE)];
    items.at((items.indexOf(event.target as HTMLElement) + step) % items.length)?.focus();
    event.preventDefault();
  }

  return (
    <div ref={element} class="popup" role={role} aria-label={title} tabIndex={-1} onKeyDown={onKeyDown}>
      {children}
    </div>
  );
}

interface DropdownProps {
  id: string;
  title: string;
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens a popup below itself. */
export function Dropdown({ id, title, children }: DropdownProps) {
  const [at, setAt] = useState<Place | null>(null);
  const close = () => setAt(null);

  function toggle({ currentTarget }: JSX.TargetedMouseEvent<HTMLButtonElement>) {
    const { left, bottom } = currentTarget.getBoundingClientRect();
    setAt(at ? null : { x: left, y: bottom + 4 });
  }

  return (
    <>
      <button id={id} aria-haspopup="dialog" aria-expanded={at !== null} onClick={toggle}>
        {title}
      </button>
      {at && (
        <Popup at={at} role="dialog" title={title} onClose={close}>
          {children(close)}
        </Popup>
      )}
    </>
  );
}

export interface Action {
  title: string;
  run: () => void;
}

export function Menu({
  at,
  title,
  actions,
  onClose,
}: Pick<PopupProps, "at" | "title" | "onClose"> & { actions: Action[] }) {
  return (
    <Popup at={at} role="menu" title={title} onClose={onClose}>
      <p class="muted">{title}</p>
      {actions.map(({ title, run }) => (
        <button
          key={title}
          class="item"
          role="menuitem"
          onClick={() => {
            onClose();
            run();
          }}
        >
          {title}
        </button>
      ))}
    </Popup>
  );
}
