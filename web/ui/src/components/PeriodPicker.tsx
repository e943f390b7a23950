import { useState } from "preact/hooks";

import { useConfig } from "../api/config";
import { parseSpan, span } from "../format/duration";
import { type Zone, formatInstant, parseInstant, zoneName } from "../format/instant";
import { type Period, type Range, rangeOf, rangeParams, usePeriod } from "../state/period";
import { useZone } from "../state/preferences";
import { change } from "../state/route";
import { useShortcuts } from "../state/shortcuts";
import { Dialog } from "./Dialog";
import { Field, Form } from "./Form";
import { Icon, IconButton } from "./Icon";

const QUICK = ["1m", "5m", "15m", "1h", "6h", "1d", "7d", "30d"];

export const INSTANT_HELP = "Write a time as 2020-04-07 13:39:56.413334123, or as nanoseconds since 1970.";

export function describeRange({ from, to }: Range, zone: Zone): string {
  const [start, end] = [formatInstant(from, zone), formatInstant(to, zone)];
  const trimmed = (text: string) => text.replace(/(\.\d*?)0+$/, "$1");
  return `${trimmed(start)} to ${trimmed(start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end)}`;
}

function PeriodDialog({ period, usual, onClose }: { period: Period; usual: string; onClose: () => void }) {
  const zone = useZone();
  const [range] = useState(() => rangeOf(period));
  const [failure, setFailure] = useState<string>();
  const follow = (last?: string) => {
    change({ last, from: undefined, to: undefined });
    onClose();
  };
  const fix = (field: (name: string) => string) => {
    const [from, to] = [parseInstant(field("from"), zone), parseInstant(field("to"), zone)];
    if (from === undefined || to === undefined) {
      return setFailure(INSTANT_HELP);
    }
    if (from >= to) return setFailure("The period must end after it starts.");
    change(rangeParams({ from, to }));
    onClose();
  };
  return (
    <Dialog title="Period" onClose={onClose}>
      <div class="choices">
        <button class="button" onClick={() => follow()}>
          {usual}
        </button>
        {QUICK.map((last) => (
          <button key={last} class="button" onClick={() => follow(last)}>
            Last {span(parseSpan(last) ?? 0)}
          </button>
        ))}
      </div>
      <Form submit="Show this period" failure={failure} onSubmit={fix}>
        <Field
          label={`From (${zoneName(range.from, zone)})`}
          name="from"
          defaultValue={formatInstant(range.from, zone)}
        />
        <Field label={`To (${zoneName(range.to, zone)})`} name="to" defaultValue={formatInstant(range.to, zone)} />
      </Form>
    </Dialog>
  );
}

export function PeriodPicker() {
  const period = usePeriod();
  const zone = useZone();
  const [open, setOpen] = useState(false);
  const { replay } = useConfig();
  const usual = replay ? "Whole capture" : "Latest data";

  /** Moves each end by some quarters of the length. */
  const move = (start: bigint, end: bigint) => () => {
    const { from, to } = rangeOf(period);
    const exact = (to - from) / 4n || 1n;
    const quarter = exact > 1_000_000_000n ? exact - (exact % 1_000_000_000n) : exact;
    const moved = { from: from + start * quarter, to: to + end * quarter };
    if (moved.from < moved.to && moved.to > 0n) change(rangeParams(moved));
  };
  const [earlier, later, zoomOut, zoomIn] = [move(-2n, -2n), move(2n, 2n), move(-2n, 2n), move(1n, -1n)];
  useShortcuts({ "[": earlier, "]": later, "-": zoomOut, "+": zoomIn, "=": zoomIn });

  return (
    <div class="button-group push" role="group" aria-label="Period">
      <IconButton icon="earlier" label="Earlier" onClick={earlier} />
      <button class="button figure" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <Icon name="clock" />
        {period.fixed ? describeRange(period.fixed, zone) : period.last ? `Last ${span(period.last)}` : usual}
      </button>
      <IconButton icon="later" label="Later" onClick={later} />
      <IconButton icon="minus" label="Zoom out" onClick={zoomOut} />
      <IconButton icon="plus" label="Zoom in" onClick={zoomIn} />
      {period.fixed ? (
        <IconButton
          icon={replay ? "close" : "play"}
          label={replay ? "Show everything" : "Follow the latest data"}
          onClick={() => change({ from: undefined, to: undefined })}
        />
      ) : (
        !replay && <IconButton icon="pause" label="Hold this period" onClick={move(0n, 0n)} />
      )}
      {open && <PeriodDialog period={period} usual={usual} onClose={() => setOpen(false)} />}
    </div>
  );
}
