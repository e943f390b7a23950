export interface Question {
  id?: string;
  /** Each is FIELD=VALUE. */
  where: string[];
}

/**
 * What the search box was given, as in `ORD-17 Account=A1 Text="too late"`. An ID may hold spaces and `=`, so all of
 * it is an ID unless a word starts with one of `names`, or with the FIELD of a STEP.FIELD among them.
 */
export function questionOf(text: string, names: string[]): Question {
  const words = (text.match(/(?:"[^"]*"|\S)+/g) ?? []).map((word) => word.replace(/="(.*)"$/, "=$1"));
  const known = names.flatMap((name) => [name, name.slice(name.indexOf(".") + 1)]);
  if (!words.some((word) => known.some((name) => word.startsWith(`${name}=`)))) return { id: text, where: [] };
  const id = words.filter((word) => !word.includes("=")).join(" ");
  return { id: id || undefined, where: words.filter((word) => word.includes("=")) };
}
