// Usage: node bundle.mjs OUTPUT.c
// Bundles the page and writes it as the table that assets.h declares.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const contentTypes = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".woff2": "font/woff2",
};

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: { app: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
  assetNames: "[name]",
  outdir: "/",
  write: false,
  bundle: true,
  minify: true,
  target: ["es2022", "chrome111", "firefox115", "safari16.4"],
  logLevel: "warning",
});

const licences = ["preact", "uplot", "@fontsource-variable/inter"].map(
  (name) => `== ${name}\n\n${readFileSync(new URL(`node_modules/${name}/LICENSE`, import.meta.url), "utf8")}\n`,
);
const files = [...outputFiles, { path: "licences.txt", contents: Buffer.from(licences.join("")) }];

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

${files.map(byteArray).join("")}
const struct ui_asset ui_assets[] = {
${files.map(tableRow).join("")}};
const size_t ui_asset_count = ${files.length};
`,
);
renameSync(`${output}.tmp`, output);
