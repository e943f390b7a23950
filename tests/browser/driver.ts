// Lets pytest call Playwright: one JSON request a line on standard input, one answer a line on standard output.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { type BrowserContextOptions, type Locator, type Page, chromium } from "playwright-core";

const PATIENCE_MS = 60_000;

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu", "--disable-quic"] });
const problems = new Map<Page, string[]>();

/** What takes a callback or two calls at once, and so cannot be done from the other side. */
const helpers = {
  async newPage(url: string, options: BrowserContextOptions) {
    const page = await browser.newPage({ baseURL: url, viewport: { width: 1280, height: 900 }, ...options });
    const found: string[] = [];
    problems.set(page, found);
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => found.push(`exception: ${error.stack}`));
    page.on("dialog", (dialog) => {
      found.push(`dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) found.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) found.push(`request to ${request.url()}`);
    });
    return page;
  },

  problems: (page: Page) => problems.get(page),

  async download(button: Locator) {
    const [download] = await Promise.all([button.page().waitForEvent("download"), button.click()]);
    return readFileSync(await download.path(), "base64");
  },
};

type Remote = Record<string, unknown>;
const handles: unknown[] = [helpers];

function encode(value: unknown) {
  const plain = typeof value !== "object" || value === null || Array.isArray(value) || value.constructor === Object;
  return plain ? { value: value ?? null } : { handle: handles.push(value) - 1 };
}

const decode = (_: string, value: unknown) => {
  const handle = (value as { $handle?: number } | null)?.$handle;
  return handle === undefined ? value : handles[handle];
};

async function answer(line: string) {
  const [target, name, args] = JSON.parse(line, decode) as [Remote, string, unknown[]];
  const member = target[name];
  return encode(typeof member === "function" ? await member.apply(target, args) : member);
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(line).catch((error: Error) => ({ error: error.message }))));
}
await browser.close();
