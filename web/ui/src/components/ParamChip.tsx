import { change } from "../state/route";
import { Icon } from "./Icon";

/** A parameter of the address that is in force, and that a click removes. */
export const ParamChip = ({ name, value }: { name: string; value: string | undefined }) =>
  value === undefined ? null : (
    <button class="button chip" title="Remove" onClick={() => change({ [name]: undefined })}>
      {name} <bdi class="clipped">{value}</bdi> <Icon name="close" />
    </button>
  );
