// Calls to the routes in server.py.

// Marks this browser's runs as its own. Not a cookie, since a Space's frame may not set those.
export const token = (localStorage["legible-token"] ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));

async function request(method, name, query, signal) {
  const url = new URL(`../${name}?${new URLSearchParams(query)}`, import.meta.url);
  const response = await fetch(url, { method, signal, headers: { "x-legible-token": token } }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer.");
  });
  if (response.status === 400) throw new Error(`${(await response.json()).error.replace(/\.$/, "")}.`);
  if (!response.ok) throw new Error(`The server failed with status ${response.status}.`);
  return response;
}

export const get = async (name, query, signal) => (await request("GET", name, query, signal)).json();
export const post = async (name, query) => (await request("POST", name, query)).json();

export async function download(name, query, file) {
  const href = URL.createObjectURL(await (await request("GET", name, query)).blob());
  Object.assign(document.createElement("a"), { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
