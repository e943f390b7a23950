import type { MissedSpan } from "../../api/rpc";
import { Notice } from "../../components/Notice";
import { Instant } from "../../components/values";
import { span } from "../../format/duration";
import { count, words } from "../../format/quantity";

const MOST_LISTED = 3;

export function MissedNotice({ missed, losses = {} }: { missed: MissedSpan[]; losses?: Record<string, number> }) {
  const lost = Object.entries(losses).filter(([, number]) => number > 0);
  if (!missed.length && !lost.length) return null;
  const listed = missed.filter((_, index) => index === 0 || index > missed.length - MOST_LISTED);
  return (
    <Notice tone="warning" title="Events were missed, so values from then on may be wrong.">
      {listed.map(({ cause, begin, end }, index) => (
        <div key={cause + begin}>
          {index === 1 && missed.length > listed.length && "Others, and then "}
          <Instant ns={begin} />
          {end === null ? ", and since" : end !== begin && `, for ${span(Number(BigInt(end) - BigInt(begin)))}`}
          {`: ${words(cause)}`}
        </div>
      ))}
      {lost.map(([name, number]) => `${words(name)}: ${count(number)}`).join(", ")}
    </Notice>
  );
}
