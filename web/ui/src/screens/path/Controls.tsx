import { useState } from "preact/hooks";

import { useConfig } from "../../api/config";
import { Dialog } from "../../components/Dialog";
import { Field, Form } from "../../components/Form";
import { hopName, hopsOf } from "../../components/hops";
import { Icon } from "../../components/Icon";
import { Heading } from "../../components/Panel";
import { INSTANT_HELP, PeriodPicker } from "../../components/PeriodPicker";
import { Select } from "../../components/Select";
import { plainDuration } from "../../format/duration";
import { formatInstant, parseInstant, zoneName } from "../../format/instant";
import { rangeOf } from "../../state/period";
import { useZone } from "../../state/preferences";
import { change, go, href, useRoute } from "../../state/route";
import { ValuePicker } from "./ValuePicker";
import { NO_BAND, type View, filterParam } from "./view";

function OtherStartDialog({ view, onClose }: { view: View; onClose: () => void }) {
  const zone = useZone();
  const [{ from }] = useState(() => rangeOf(view.other ?? { ...view.period, shift: "length" }));
  const [failure, setFailure] = useState<string>();
  const submit = (field: (name: string) => string) => {
    const start = parseInstant(field("start"), zone);
    if (start === undefined) return setFailure(INSTANT_HELP);
    change({ compare: start });
    onClose();
  };
  return (
    <Dialog title="Compare with another period" onClose={onClose}>
      <Form submit="Lay it over this one" failure={failure} onSubmit={submit}>
        <Field label={`It starts at (${zoneName(from, zone)})`} name="start" defaultValue={formatInstant(from, zone)} />
      </Form>
    </Dialog>
  );
}

/** `usual` is what is compared with while nothing is chosen. */
export function Compare({ view, usual = "nothing" }: { view: View; usual?: string }) {
  const { compare } = useRoute().params;
  const zone = useZone();
  const [asking, setAsking] = useState(false);
  const start = view.other?.start;
  return (
    <>
      <Select
        label="Compare with"
        value={compare}
        options={[
          [undefined, usual],
          ["previous", "the period before"],
          ["1h", "an hour earlier"],
          ["1d", "a day earlier"],
          ["7d", "a week earlier"],
          ...(start === undefined ? [] : [[compare, formatInstant(start, zone)] as const]),
          ["ask", "another time…"],
        ]}
        onChange={(choice) => (choice === "ask" ? setAsking(true) : change({ compare: choice }))}
      />
      {asking && <OtherStartDialog view={view} onClose={() => setAsking(false)} />}
    </>
  );
}

function Filters({ view }: { view: View }) {
  const { params } = useRoute();
  return (
    <>
      {view.path.dimensions.map((name) => (
        <ValuePicker
          key={name}
          view={view}
          dimension={name}
          value={params[filterParam(name)]}
          onChange={(value) => change({ [filterParam(name)]: value })}
        />
      ))}
    </>
  );
}

function BandChip({ band: [least, most] }: Pick<View, "band">) {
  if (least === undefined && most === undefined) return null;
  return (
    <button class="button chip figure" title="Show every latency again" onClick={() => change(NO_BAND)}>
      Journeys {least !== undefined && `from ${plainDuration(least)}`}{" "}
      {most !== undefined && `up to ${plainDuration(most)}`}
      <Icon name="close" />
    </button>
  );
}

export function Controls({ view }: { view: View }) {
  const { paths } = useConfig();
  const { from, to, last } = useRoute().params;
  return (
    <Heading title={view.path.name}>
      {paths.length > 1 && (
        <Select
          label="Path"
          value={view.path.name}
          options={paths.map(({ name }) => [name, name])}
          onChange={(name) => go(href("path", { name, from, to, last }))}
        />
      )}
      <Select
        label="Hop"
        value={view.hop}
        options={[
          ["total", "total"],
          ...hopsOf(view.path.steps).map((hop, index) => [String(index), hopName(hop)] as const),
        ]}
        onChange={(hop) => change({ hop, ...NO_BAND })}
      />
      <Filters view={view} />
      <Compare view={view} />
      <BandChip band={view.band} />
      <PeriodPicker />
    </Heading>
  );
}
