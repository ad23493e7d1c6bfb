// Paths start at the top of the repository, where the lint script runs.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

const consoleFiles = "router/internal/admin/console/static/**/*.js";
const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "srcdoc"];

export default defineConfig(
  globalIgnores(["bin", "data", "dist", "**/.venv"]),
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: [consoleFiles], languageOptions: { globals: globals.node } },
  {
    files: [consoleFiles],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property, message: "Build elements with dom.js." }))],
    },
  },
);
