// Calls to the routes in server.py.

import { secretInAddress } from "./address.js";

// Not cookies: those go to every other port of this machine, and a Space's frame may not set them.
const visitorsToken = (localStorage["legible-token"] ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));
const SECRET = `legible-secret ${new URL("../..", import.meta.url).pathname}`; // a proxy may hold several apps

// A wrong secret in a link must neither replace the right one nor become a token that the link's maker knows.
async function chooseToken() {
  for (const secret of [secretInAddress, localStorage[SECRET]]) {
    if (secret && (await (await send("GET", "is_owner", {}, secret)).json())) return (localStorage[SECRET] = secret);
  }
  return visitorsToken;
}

let chosen;
export const token = () =>
  (chosen ??= chooseToken().catch((error) => {
    chosen = null;
    throw error;
  }));

async function send(method, name, query, token, signal) {
  const url = new URL(`../${name}?${new URLSearchParams(query)}`, import.meta.url);
  const response = await fetch(url, { method, signal, headers: { "x-legible-token": token } }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer.");
  });
  if (response.status === 400) throw new Error(`${(await response.json()).error.replace(/\.$/, "")}.`);
  if (!response.ok) throw new Error(`The server failed with status ${response.status}.`);
  return response;
}

const request = async (method, name, query, signal) => send(method, name, query, await token(), signal);
export const get = async (name, query, signal) => (await request("GET", name, query, signal)).json();
export const post = async (name, query) => (await request("POST", name, query)).json();

export async function download(name, query, file) {
  const href = URL.createObjectURL(await (await request("GET", name, query)).blob());
  Object.assign(document.createElement("a"), { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
