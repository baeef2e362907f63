// Profiles itself with Pyroscope's Node SDK, and pushes to the URL that is its argument, with the token that follows.
const Pyroscope = require("@pyroscope/nodejs");

const [serverAddress, authToken] = process.argv.slice(2);
let carts = [];

function fillCarts() {
  for (let item = 0; item < 50000; item++) carts.push({ item });
  carts = carts.slice(-200000);
}

Pyroscope.init({
  serverAddress,
  authToken,
  appName: "cart",
  tags: { env: "prod" },
  flushIntervalMs: 1000,
  wall: { collectCpuTime: true },
});
Pyroscope.start();
setInterval(fillCarts, 50);
