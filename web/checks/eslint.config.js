import js from "@eslint/js";

const MARKUP = "Names from programs must stay text: build elements with dom.js.";

export default [
  js.configs.recommended,
  {
    rules: {
      // TypeScript knows the browser's globals, and checks this.
      "no-undef": "off",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-shadow": "error",
      "no-var": "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: MARKUP,
        })),
      ],
      "prefer-const": ["error", { destructuring: "all" }],
      "eqeqeq": "error",
      "max-len": ["error", 100],
      "max-lines-per-function": ["error", 50],
      "quotes": ["error", "double"],
      "semi": "error",
    },
  },
];
