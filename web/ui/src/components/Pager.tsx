import { count } from "../format/quantity";
import { change, numberParam, useRoute } from "../state/route";
import { csvName } from "./columns";
import { IconButton } from "./Icon";

export interface Page {
  total: number;
  offset: number;
  more: boolean;
}

export const offsetParam = (title: string) => `offset.${csvName(title)}`;

/** The page that the address asks for, of a list that is all here. Past its end, the first. */
export function usePage<Item>(title: string, items: Item[], size: number) {
  const asked = Math.trunc(numberParam(useRoute().params[offsetParam(title)]) ?? 0);
  const offset = asked > 0 && asked < items.length ? asked : 0;
  const page = { total: items.length, offset, more: offset + size < items.length };
  return { shown: items.slice(offset, offset + size), pager: <Pager title={title} page={page} size={size} /> };
}

export function Pager({ title, page: { total, offset, more }, size }: { title: string; page: Page; size: number }) {
  if (!offset && !more) return null;
  const turnTo = (first: number) => change({ [offsetParam(title)]: first > 0 ? first : undefined });
  return (
    <nav class="inline pager" aria-label={`Pages of ${title}`}>
      <span class="figure muted">
        {count(offset + 1)}–{count(Math.min(offset + size, total))} of {count(total)}
      </span>
      <span class="button-group">
        <IconButton icon="earlier" label="Previous page" disabled={!offset} onClick={() => turnTo(offset - size)} />
        <IconButton icon="later" label="Next page" disabled={!more} onClick={() => turnTo(offset + size)} />
      </span>
    </nav>
  );
}
