// Run from the top of the repository, so that the browser tests are covered too.
import { fileURLToPath } from "node:url";

import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/node_modules/", "**/generated/"] },
  js.configs.recommended,
  { files: ["**/*.mjs"], languageOptions: { globals: { process: "readonly", URL: "readonly" } } },
  ...typescript.config({
    files: ["**/*.ts", "**/*.tsx"],
    extends: typescript.configs.recommendedTypeChecked,
    languageOptions: {
      parserOptions: { project: "tsconfig.json", tsconfigRootDir: fileURLToPath(new URL(".", import.meta.url)) },
    },
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: "JSXIdentifier[name='dangerouslySetInnerHTML'], Identifier[name=/^(inner|outer)HTML$/]",
          message: "Text from the wire must stay text.",
        },
      ],
    },
  }),
];
