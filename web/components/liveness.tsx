// web/components/liveness.tsx: says whether the page follows new data, how old its data is, and what stops new data.
import { OfflineError } from "../api";
import type { Status } from "../live";
import { formatSpan, formatTime } from "../logic/format";
import { Failure } from "./notices";

// A live page whose newest data is older than this draws attention to that.
const LATE_SECONDS = 120;

/** The messages at the top of the page, about the daemon as a whole. */
export function Banners({ status }: { status: Status }) {
  const { failure, listFailure, daemon, targets, refresh } = status;
  if (failure instanceof OfflineError) {
    return (
      <p id="offline" class="notice error" role="alert">
        {daemon
          ? `The daemon has not answered since ${formatTime(daemon.now)}. ` +
            "The page shows what it had then, and goes on when the daemon is back."
          : "The daemon does not answer. The page goes on when it does."}
      </p>
    );
  }
  const error = failure ?? listFailure;
  if (error) return <Failure error={error} onRetry={refresh} />;
  return targets?.storage_failure ? (
    <Failure error={new Error(`New profiles are not being stored: ${targets.storage_failure}`)} />
  ) : null;
}

interface LivenessProps {
  status: Status;
  /** This is the end of the newest data of the service, or -Infinity. */
  newest: number;
  /** If the page follows new data, this is what `newest` was when the page last did. */
  newestShown?: number;
  follows: boolean;
  isPaused: boolean;
  /** This is missing in a view that has no range to hold. */
  onPause?: (isPaused: boolean) => void;
}

function conditionOf({ status, follows, isPaused, onPause }: LivenessProps): [text: string, color: string] {
  if (status.failure) return ["No connection", "down"];
  if (!status.targets?.collecting) return ["Nobody collects into this database", "muted"];
  if (!status.targets.targets.length && !status.daemon?.takes_pushes) return ["No targets", "muted"];
  if (!follows) return ["Fixed range", "muted"];
  return isPaused && onPause ? ["Paused", "degraded"] : ["Live", "up"];
}

export function Liveness(props: LivenessProps) {
  const { status, newest, newestShown = newest, follows, isPaused, onPause } = props;
  const [text, color] = conditionOf(props);
  const isLate = color === "up" && status.now() - newest > LATE_SECONDS;
  return (
    <span class="liveness push">
      <span id="live" class={`state ${color}`}>
        {text}
      </span>
      {newestShown > 0 && (
        <span
          id="age"
          class={isLate ? "degraded" : "muted"}
          title={`The newest data is of ${formatTime(newestShown)}.`}
        >
          · newest data {formatSpan(status.now() - newestShown)} old
        </span>
      )}
      {onPause && follows && status.targets?.collecting ? (
        <button id="pause" onClick={() => onPause(!isPaused)}>
          {isPaused ? "Resume" : "Pause"}
        </button>
      ) : (
        <button id="refresh" onClick={status.refresh}>
          Refresh
        </button>
      )}
    </span>
  );
}
