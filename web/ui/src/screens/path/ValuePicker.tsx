import { useState } from "preact/hooks";

import { usePeriodQuery } from "../../api/query";
import type { Api } from "../../api/types";
import { Answer } from "../../components/Answer";
import { Dialog } from "../../components/Dialog";
import { FindBox } from "../../components/FindBox";
import { Select } from "../../components/Select";
import { WireText } from "../../components/values";
import { count, plural } from "../../format/quantity";
import type { View } from "./view";

const MOST_LISTED = 100;

interface Props {
  view: View;
  dimension: string;
  label?: string;
  /** What no choice means. */
  none?: string;
  value: string | undefined;
  onChange: (value: string | undefined) => void;
}

function useValues({ view, dimension }: Props, search?: string) {
  const period = view.path.dimensions.includes(dimension) ? view.period : undefined;
  const question = { name: dimension, search, limit: MOST_LISTED };
  return usePeriodQuery<Api["Dimensions"]>(period, view.about("dimensions"), question, 3);
}

function SearchDialog({ onClose, ...picker }: Props & { onClose: () => void }) {
  const [search, setSearch] = useState<string>();
  const query = useValues(picker, search);
  const choice = (value: string | undefined) => (
    <button
      key={value}
      class={value === picker.value ? "button chip" : "button"}
      onClick={() => (picker.onChange(value), onClose())}
    >
      {value === undefined ? <i>{picker.none}</i> : <WireText text={value} />}
    </button>
  );
  return (
    <Dialog title={`Choose ${picker.dimension}`} onClose={onClose}>
      <FindBox label="Find a value" value={search} onChange={setSearch} />
      <Answer query={query} what="the values">
        {({ dimensions: [{ values = [], total = 0, more = false } = {}] }) => (
          <>
            <p class="notes">
              {more ? `${count(values.length)} of ${count(total)}. Type to find the others.` : plural(total, "value")}
            </p>
            <div class="choices value-choices">{[undefined, ...values].map(choice)}</div>
          </>
        )}
      </Answer>
    </Dialog>
  );
}

/** One of a dimension's values: from a list while all of them fit in one, and otherwise by a search. */
export function ValuePicker(given: Props) {
  const picker = { label: given.dimension, none: "all", ...given };
  const { label, none, value, onChange } = picker;
  const [searching, setSearching] = useState(false);
  const { data, error } = useValues(picker);
  const seen = data?.dimensions[0];
  const named = (seen?.values ?? []).map((one) => [one, one] as const);
  return (
    <>
      {seen?.more || error ? (
        <button class="button" aria-haspopup="dialog" onClick={() => setSearching(true)}>
          <span class="muted">{label}</span> <bdi class="clipped">{value ?? none}</bdi>
        </button>
      ) : (
        <Select label={label} value={value} options={[[undefined, none], ...named]} onChange={onChange} />
      )}
      {searching && <SearchDialog {...picker} onClose={() => setSearching(false)} />}
    </>
  );
}
