// Usage: node bundle.mjs OUTPUT.c
// Bundles the page and writes it as the table that assets.h declares.
import { createHash } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const contentTypes = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: { app: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "/",
  write: false,
  bundle: true,
  minify: true,
  target: ["es2022", "chrome111", "firefox115", "safari16.4"],
  logLevel: "warning",
});

function byteArray(file, index) {
  const lines = file.contents.join(",").replace(/(.{100,}?,)/g, "$1\n");
  return `static const unsigned char bytes_${index}[] = {\n${lines}};\n`;
}

function tableRow(file, index) {
  const name = basename(file.path);
  const path = name === "index.html" ? "/" : `/${name}`;
  const etag = createHash("sha256").update(file.contents).digest("hex").slice(0, 16);
  return `    {"${path}", "${contentTypes[extname(name)]}", "\\"${etag}\\"", bytes_${index}, sizeof bytes_${index}},\n`;
}

const output = process.argv[2];
writeFileSync(
  `${output}.tmp`,
  `#include "web/ui/assets.h"

${outputFiles.map(byteArray).join("")}
const struct ui_asset ui_assets[] = {
${outputFiles.map(tableRow).join("")}};
const size_t ui_asset_count = ${outputFiles.length};
`,
);
renameSync(`${output}.tmp`, output);
