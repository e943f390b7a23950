import type { Api } from "../api/types";
import { Notice } from "../components/Notice";
import { Instant } from "../components/values";

const CAUSES = { retention: "have passed their retention", dropped: "were in part dropped before they were stored" };

export const StorageGaps = ({ gaps = [] }: { gaps?: Api["StorageGaps"] }) =>
  gaps.length ? (
    <Notice tone="neutral" title="Some orders may be missing.">
      {gaps.map(({ cause, from, to, appliance }) => (
        <span class="block">
          The results of {appliance}
          {from && from !== "0" && [" from ", <Instant ns={from} seconds />]}
          {to && [" until ", <Instant ns={to} seconds />]} {CAUSES[cause]}.
        </span>
      ))}
    </Notice>
  ) : null;
