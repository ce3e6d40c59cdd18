// Paints a frame: each image and the label read from it, in one go.

const SIDE = 28;

export function unpack(frame) {
  const bytes = atob(frame.pixels);
  return { ...frame, pixels: Uint8Array.from(bytes, (character) => character.charCodeAt(0)) };
}

const outcome = (digit, text) => (text === null ? "unknown" : text === `${digit}` ? "right" : text ? "wrong" : "unread");

function newCell(row, tag) {
  const cell = document.createElement(tag);
  cell.className = "sample";
  cell.dataset.row = row;
  cell.innerHTML = `<canvas width="${SIDE}" height="${SIDE}"></canvas><span class="label"></span>`;
  return cell;
}

const scratch = new ImageData(SIDE, SIDE);
const scratchWords = new Uint32Array(scratch.data.buffer);

export function paint(gallery, { pixels, digits, texts }, note = "", tag = "button") {
  const cells = gallery.querySelector(".samples");
  while (cells.children.length < digits.length) cells.append(newCell(cells.children.length, tag));
  while (cells.children.length > digits.length) cells.lastChild.remove();
  let right = 0;
  digits.forEach((digit, row) => {
    const cell = cells.children[row];
    const [canvas, label] = cell.children;
    for (let i = 0; i < SIDE * SIDE; i++) scratchWords[i] = 0xff000000 | (pixels[row * SIDE * SIDE + i] * 0x010101);
    canvas.getContext("2d").putImageData(scratch, 0, 0);
    label.dataset.outcome = outcome(digit, texts[row]);
    label.textContent = texts[row] ?? "no OCR";
    label.textContent ||= "unread";
    cell.ariaLabel = cell.title = `Asked for ${digit}. Tesseract: ${label.textContent}`;
    right += label.dataset.outcome === "right";
  });
  const rate = texts[0] === null ? `${digits.length} samples` : `${right} of ${digits.length} read`;
  gallery.querySelector(".rate").textContent = rate + note;
}
