import assert from "node:assert/strict";
import { test } from "node:test";

import { discounted } from "../src/price.js";

test("a discount is a percentage, rounded to a whole cent", () => {
  assert.equal(discounted(1999, 10), 1799);
});
