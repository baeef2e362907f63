// web/components/size.ts: tells a component that draws by itself how large its element is.
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** Returns the size inside the element's borders and scroll bars. It is 0 by 0 in the first rendering. */
export function useSize(element: RefObject<HTMLElement>): { width: number; height: number } {
  const [width, setWidth] = useState(0);
  const [height, setHeight] = useState(0);
  useLayoutEffect(() => {
    const measured = element.current as HTMLElement;
    const measure = () => {
      setWidth(measured.clientWidth);
      setHeight(measured.clientHeight);
    };
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(measured);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return { width, height };
}
