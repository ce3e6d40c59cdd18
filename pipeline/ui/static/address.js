// The owner's secret arrives after the address's #, and is taken out before anyone can copy it from there.

const offered = () => location.hash.match(/^#secret=(.*)/)?.[1];

export const secretInAddress = offered();
if (secretInAddress !== undefined) history.replaceState(null, "", location.href.split("#")[0]);

// Pasting that address into an open tab loads nothing by itself.
addEventListener("hashchange", () => offered() && location.reload());
