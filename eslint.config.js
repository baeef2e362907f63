import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["web/**/*.{ts,tsx}"] })),
  { ...hooks.configs["recommended-latest"], files: ["web/**/*.{ts,tsx}"] },
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["tests/**/*.{js,cjs}"], languageOptions: { globals: globals.node } },
];
