// web/live.ts: keeps the page up to date. It polls the daemon's state and the lists of series and targets, and decides
// when a relative range moves on. A hidden tab asks for nothing.
import { useEffect, useRef, useState } from "preact/hooks";
import { fetchJson, queryActivity, SignInError } from "./api";
import type { DaemonReply, Series, TargetsReply } from "./logic/replies";

const HEARTBEAT_MS = 2000;
const HEARTBEAT_TIMEOUT_MS = 10_000;
const LIST_POLL_MS = 5000;
const LEAST_TICK_MS = 5000;
const LONGEST_TICK_MS = 300_000;
// A range moves on after this share of its length.
const TICK_SHARE = 1 / 120;
// The page rests this many times as long as its last queries took, so that it never keeps the daemon busy by itself.
const REST_FACTOR = 10;

interface Polled<Reply> {
  /** This is the latest reply that came, even if a later call has failed. */
  data?: Reply;
  error?: Error;
  receivedMs: number;
  /** `data` was asked for while `restart` had this value. */
  restart?: string;
}

/** Calls a route again and again, and at once when `restart` changes. */
function usePoll<Reply>(route: string, everyMs: number, restart: string, timeoutMs = 150_000): Polled<Reply> {
  const [polled, setPolled] = useState<Polled<Reply>>({ receivedMs: 0 });
  useEffect(() => {
    let isStopped = false;
    let timer = 0;
    async function poll(isFirst: boolean) {
      const began = performance.now();
      if (isFirst || !document.hidden) {
        await fetchJson<Reply>(route, {}, AbortSignal.timeout(timeoutMs)).then(
          (data) => isStopped || setPolled({ data, receivedMs: Date.now(), restart }),
          (error) => {
            if (!isStopped) setPolled((old) => ({ ...old, error }));
            isStopped ||= error instanceof SignInError;
          },
        );
      }
      const restMs = Math.min(REST_FACTOR * (performance.now() - began), 6 * everyMs);
      if (!isStopped) timer = setTimeout(poll, Math.max(everyMs, restMs), false);
    }
    poll(true);
    return () => {
      isStopped = true;
      clearTimeout(timer);
    };
  }, [route, everyMs, restart, timeoutMs]);
  return polled;
}

export interface Status {
  daemon?: DaemonReply;
  catalog?: Series[];
  targets?: TargetsReply;
  /** This says why the daemon cannot be asked at the moment. */
  failure?: Error;
  /** This says why the lists cannot be read, although the daemon answers. */
  listFailure?: Error;
  /** This changes when all data should be loaded again: on request, and when the daemon is back. */
  epoch: string;
  refresh: () => void;
  /** Returns the time by the daemon's clock, which dates the data. The browser's own may be minutes off. */
  now: () => number;
}

export function useStatus(): Status {
  const [refreshes, setRefreshes] = useState(0);
  const daemon = usePoll<DaemonReply>("daemon", HEARTBEAT_MS, String(refreshes), HEARTBEAT_TIMEOUT_MS);
  const contact = useRef({ isLost: false, pid: 0, returns: 0 }).current;
  const pid = daemon.data?.pid ?? 0;
  if (!daemon.error && (contact.isLost || (contact.pid && contact.pid !== pid))) contact.returns++;
  Object.assign(contact, { isLost: Boolean(daemon.error), pid });

  const epoch = `${refreshes} ${contact.returns}`;
  const series = usePoll<{ series: Series[] }>("series", LIST_POLL_MS, epoch);
  const targets = usePoll<TargetsReply>("targets", LIST_POLL_MS, epoch);
  return {
    daemon: daemon.data,
    catalog: series.data?.series,
    targets: targets.data,
    failure: daemon.error,
    listFailure: series.error ?? targets.error,
    epoch: series.restart ?? "", // The reports wait for the new catalog, on which the range of all data depends.
    refresh: () => setRefreshes((count) => count + 1),
    now: () => (daemon.data?.now ?? 0) + (Date.now() - daemon.receivedMs) / 1000,
  };
}

/** Calls `onTick` whenever a range of this length should move on, but never while a query is under way. */
export function useTicks(isRunning: boolean, rangeSeconds: number, onTick: () => void): void {
  const everyMs = Math.min(Math.max(1000 * Math.round(TICK_SHARE * rangeSeconds), LEAST_TICK_MS), LONGEST_TICK_MS);
  useEffect(() => {
    if (!isRunning) return;
    let lastMs = performance.now();
    const timer = setInterval(() => {
      const { idleMs, busyMs } = queryActivity();
      if (document.hidden || performance.now() - lastMs < everyMs || idleMs <= REST_FACTOR * busyMs) return;
      lastMs = performance.now();
      onTick();
    }, 500);
    return () => clearInterval(timer);
  }, [isRunning, everyMs, onTick]);
}
