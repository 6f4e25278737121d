import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", "demo/", "results/", "**/.xpflow/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, Chart: "readonly", CodeMirror: "readonly" } },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      // Logs, names and params are users' text, and must never be read as markup.
      "no-restricted-properties": ["error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) => ({ property }))],
    },
  },
  { files: ["tests/**", "*.js"], languageOptions: { globals: globals.node } },
];
