// web/loading.ts: lets a component load data, and keeps the old data on the screen until the new has come.
import { useEffect, useRef, useState } from "preact/hooks";

export interface Loaded<Data> {
  data?: Data;
  error?: Error;
  /** Whether `data` is missing or about another subject, and the right data is on its way. */
  isLoading: boolean;
}

/** Data is loaded again when either of these changes. */
export interface LoadKey {
  /** This names what the data is about. Data about another subject is dimmed, and dropped if the new load fails. */
  subject: string;
  /** This changes when the same subject may have newer data, as a live range has. That is swapped in quietly. */
  version: string;
}

export type Loader<Data> = (signal: AbortSignal) => Promise<Data>;

/** Calls `load` whenever the key changes, and aborts the call before. With a null `load`, there is no data. */
export function useLoad<Data>({ subject, version }: LoadKey, load: Loader<Data> | null): Loaded<Data> {
  const [result, setResult] = useState<{ subject: string; data?: Data; error?: Error }>();
  const latestLoad = useRef(load);
  const isWanted = load !== null;
  latestLoad.current = load;

  useEffect(() => {
    if (!latestLoad.current) return setResult(undefined);
    const controller = new AbortController();
    const { signal } = controller;
    latestLoad.current(signal).then(
      (data) => signal.aborted || setResult({ subject, data }),
      (error) =>
        signal.aborted ||
        setResult((old) => ({ subject, error, data: old?.subject === subject ? old.data : undefined })),
    );
    return () => controller.abort();
  }, [subject, version, isWanted]);

  if (!isWanted) return { isLoading: false };
  const isLoading = result?.subject !== subject;
  return { data: result?.data, error: isLoading ? undefined : result?.error, isLoading };
}

/** Returns the key for data that depends on `details` besides what `key` stands for. */
export function keyWith({ subject, version }: LoadKey, ...details: unknown[]): LoadKey {
  return { subject: subject + JSON.stringify(details), version };
}
