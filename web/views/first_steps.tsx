// web/views/first_steps.tsx: says why a database has no profiles, and what exactly to do about it.
import { pageUrl } from "../api";
import { Empty } from "../components/notices";
import type { DaemonReply } from "../logic/replies";
import type { Page } from "../page";

const DISCOVERY_SETTINGS = "discover:\n  enabled: true\n  attach: true";
const TARGET_SETTINGS = "targets:\n  - service: api\n    pprof: http://127.0.0.1:6060";

function Configure({ config, pid, discovers }: DaemonReply) {
  if (!config) {
    return (
      <>
        <p>
          {discovers
            ? "To name a service yourself, stop the daemon and run:"
            : "To collect from this host's JVMs and Go services, stop the daemon and run:"}
        </p>
        <pre>
          {discovers
            ? "stackwell run --service api --pprof http://127.0.0.1:6060"
            : "sudo stackwell run --discover --attach"}
        </pre>
      </>
    );
  }
  return (
    <>
      <p>
        {discovers ? "To name a service yourself" : "To collect from this host's JVMs and Go services"}, set this in{" "}
        <code>{config}</code>:
      </p>
      <pre>{discovers ? TARGET_SETTINGS : DISCOVERY_SETTINGS}</pre>
      <p>
        Then run <code>sudo kill -HUP {pid}</code>, which makes the daemon read the file again.
        {!discovers && (
          <>
            {" "}
            If it runs under systemd, first run <code>sudo systemctl enable --now stackwell-helper</code>.
          </>
        )}
      </p>
    </>
  );
}

/** Call it only if there are no targets. */
export function NoTargets({ page: { daemon, targets } }: { page: Page }) {
  if (daemon.read_only && targets.collecting)
    return <Empty>Another daemon collects into this database, and it has no targets.</Empty>;
  return (
    <Empty>
      <h2>There are no targets</h2>
      {daemon.read_only && <p>This daemon only serves a database, and collects nothing.</p>}
      {daemon.discovers && (
        <p>
          The daemon looks for services, and has found none that it can collect. <code>sudo stackwell discover</code>{" "}
          lists this host's JVMs and Go services, and what each needs.
        </p>
      )}
      {daemon.takes_pushes && (
        <p>
          The daemon takes the profiles that Pyroscope's SDKs and OpenTelemetry push to <code>{pageUrl()}</code>.
        </p>
      )}
      <Configure {...daemon} />
    </Empty>
  );
}

export function NoProfiles({ page }: { page: Page }) {
  const { targets, collecting } = page.targets;
  if (!targets.length) return <NoTargets page={page} />;
  if (!collecting) return <Empty>This database has no profiles, and nobody collects into it.</Empty>;
  if (targets.some(({ state }) => state !== "down" && state !== "waiting"))
    return <Empty>Collection has begun. The first profiles take up to half a minute, and will appear here.</Empty>;
  return (
    <Empty>
      There are no profiles, and none will come until a target works. <code>stackwell check</code> with a target's URL
      or path tries it step by step.
    </Empty>
  );
}
