// web/components/sharing.tsx: the controls that take a view elsewhere, as a link or as a file.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Dropdown } from "./popups";

function CopiedLink({ link }: { link: string }) {
  const field = useRef<HTMLInputElement>(null);
  const [copied] = useState(link); // A live range moves on, but the clipboard does not.
  const [isCopied, setIsCopied] = useState(false);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
    // The newer navigator.clipboard is missing on a page that comes over plain HTTP, as this one often does.
    setIsCopied(document.execCommand("copy"));
  }, []);
  return (
    <div class="copied">
      <p role="status">{isCopied ? "Copied. The link has fixed times." : "Copy this link. It has fixed times."}</p>
      <input id="link" ref={field} readOnly aria-label="Link" value={copied} />
    </div>
  );
}

export function CopyLink({ makeLink }: { makeLink: () => string }) {
  return (
    <Dropdown id="share" title="Copy link">
      {() => <CopiedLink link={makeLink()} />}
    </Dropdown>
  );
}

export interface Download {
  title: string;
  url: string;
  file: string;
}

export function Downloads({ downloads }: { downloads: Download[] }) {
  return (
    <Dropdown id="download" title="Download">
      {(close) =>
        downloads.map(({ title, url, file }) => (
          <a key={title} class="item" href={url} download={file} onClick={() => setTimeout(close)}>
            {title}
          </a>
        ))
      }
    </Dropdown>
  );
}
