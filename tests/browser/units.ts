// The page's arithmetic and formatting, without a browser.
import assert from "node:assert/strict";
import { test } from "node:test";

import type { Journey } from "../../web/ui/src/api/types";
import { latencyAxis, timeAxis } from "../../web/ui/src/charts/axes";
import { toCsv } from "../../web/ui/src/format/csv";
import { exactDuration, plainDuration, roundDuration, span } from "../../web/ui/src/format/duration";
import { formatInstant, isoInstant, parseInstant, zoneName } from "../../web/ui/src/format/instant";
import { percent, rate, relative } from "../../web/ui/src/format/quantity";
import { extentOf, legsOf } from "../../web/ui/src/journeys/legs";

process.env.TZ = "America/New_York";

const INSTANT = 1586266796413334123n;

/** Seeded numbers of every length up to `most` digits. */
function* samples(most: number): Generator<bigint> {
  let state = 1n;
  for (let index = 0; index < 2000; index++) {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    yield (state >> 2n) % 10n ** BigInt(1 + (index % most));
  }
}

const DIGITS: Record<string, number> = { ns: 0, µs: 3, ms: 6, s: 9 };

function readDuration(text: string): bigint {
  const [number = "", unit = ""] = text.replace("−", "-").split(" ");
  const [whole = "", fraction = ""] = number.split(".");
  return BigInt(whole + fraction.padEnd(DIGITS[unit] ?? NaN, "0"));
}

void test("durations scale from ns to s", () => {
  assert.deepEqual([0, 999, 1000, -35_071, 1_000_001, 37e9].map(exactDuration), [
    "0 ns",
    "999 ns",
    "1.000 µs",
    "−35.071 µs",
    "1.000001 ms",
    "37.000000000 s",
  ]);
  assert.deepEqual([999, 35_071, 999_499, 999_500, -2_500_000].map(roundDuration), [
    "999 ns",
    "35.1 µs",
    "999 µs",
    "1.00 ms",
    "−2.50 ms",
  ]);
  assert.deepEqual([100, 100_000, 1_500_000].map(plainDuration), ["100 ns", "100 µs", "1.5 ms"]);
  assert.deepEqual([1.5e9, 60e9, 7500e9].map(span), ["1.5 s", "1 min", "2 h 5 min"]);
});

void test("an exact duration loses no digit, and a rounded one at most 0.5%", () => {
  for (const ns of [...samples(15)].flatMap((size) => [size, -size])) {
    assert.equal(readDuration(exactDuration(Number(ns))), ns);
    assert.equal(readDuration(plainDuration(Number(ns))), ns);
    assert.ok(Math.abs(Number(readDuration(roundDuration(Number(ns))) - ns)) <= Math.abs(Number(ns)) * 0.005);
  }
});

void test("an instant keeps every digit in either zone", () => {
  assert.equal(isoInstant(INSTANT), "2020-04-07T13:39:56.413334123Z");
  assert.equal(
    `${formatInstant(INSTANT, "local")} ${zoneName(INSTANT, "local")}`,
    "2020-04-07 09:39:56.413334123 -04:00",
  );
  assert.equal(parseInstant("2020-04-07 09:39:56.413334123", "local"), INSTANT);
  for (const ns of samples(19)) assert.equal(parseInstant(formatInstant(ns, "utc"), "utc"), ns);
});

void test("what is no instant is refused", () => {
  for (const text of ["", "noon", "2020-04-31", "2020-13-01", "2020-04-07 25:00", "-1", "9223372036854775808"]) {
    assert.equal(parseInstant(text, "utc"), undefined, text);
  }
});

void test("shares and rates never round something to nothing", () => {
  assert.deepEqual([0, 1e-7, 0.5, 0.99999, 1].map(percent), ["0%", "<0.01%", "50%", ">99.9%", "100%"]);
  assert.deepEqual([0.004, 999.6, 1_250_000].map(rate), ["0.004/s", "1k/s", "1.25M/s"]);
});

void test("a change is a signed share, or a factor", () => {
  assert.deepEqual([null, 0, -0.0001, -0.25, 0.164, 78.9].map(relative), ["–", "0%", "0%", "−25%", "+16.4%", "×79.9"]);
});

void test("CSV cells stay text, and numbers stay whole", () => {
  const cells = ["=1+1", " @x", 'a"b', "a,b", "a\nb", "-12", -12, INSTANT, null];
  assert.equal(toCsv([cells]), `'=1+1,' @x,"a""b","a,b","a\nb",-12,-12,${INSTANT},\r\n`);
  assert.equal(toCsv([["é\x1b\r\u202e", "a\r\nb"]]), 'é\\x1b\\x0d\\xe2\\x80\\xae,"a\r\nb"\r\n');
});

void test("a latency axis holds its ends and has ticks, whatever their signs", () => {
  const sizes = [...samples(11)].map(Number);
  sizes.forEach((size, index) => {
    const ends = [index % 3 ? size : -size, (sizes[index * 7 + (index % 11)] ?? size) * (index % 5 ? 1 : -1)];
    const [least, most] = [Math.min(...ends), Math.max(...ends)];
    const axis = latencyAxis(least, most);
    assert.ok(axis.place(least) > 0 && axis.place(most) < 1, `${least} to ${most}`);
    assert.ok(Math.abs(axis.valueAt(axis.place(most)) - most) < 0.5, `${least} to ${most}`);
    assert.ok(axis.ticks(200).length >= 2, `${least} to ${most}`);
  });
});

void test("a time axis labels single nanoseconds", () => {
  const labels = timeAxis(INSTANT, INSTANT + 2n, "utc")
    .ticks(600)
    .map((tick) => tick.label);
  assert.deepEqual(labels, ["13:39:56.413334123", "13:39:56.413334124", "13:39:56.413334125"]);
});

void test("legs keep a negative hop and bridge an unseen step", () => {
  const steps = [0, -400, null, 900].map((offset_ns, index) => ({
    name: `s${index}`,
    offset_ns,
    error_ns: 50,
    origin: null,
  }));
  const legs = legsOf({ steps } as Journey);
  assert.deepEqual(
    legs.map(({ from, to, ns, bridges, error_ns }) => [from, to, ns, bridges, error_ns]),
    [
      ["s0", "s1", -400, false, 50],
      ["s1", "s3", 1300, true, null],
    ],
  );
  assert.deepEqual(extentOf(legs), [-400, 900]);
});
