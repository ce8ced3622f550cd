import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/node_modules/", "replication/js/types/", ".ci/tools/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  {
    files: ["**/test/**", "**/testdata/**", "bench/**", "integration/**", "eslint.config.js"],
    languageOptions: { globals: globals.node },
  },
];
