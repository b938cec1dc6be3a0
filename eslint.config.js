import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: [".venv/", "**/dist/"] },
  { extends: [js.configs.recommended], languageOptions: { globals: globals.node } },
  { files: ["services/gateway/console/**/*.js", "test/console/**/*.mjs"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
