// Prices are in cents.
export function discounted(cents, percent) {
  return cents - percent;
}
