// Replays. A frame is [step, x, y, PNG, path, slide]: the pixels that differ from the frame before, what the
// trail has gained, and how far the picture has slid to the right.

async function loadClip(image) {
  const frames = await Promise.all(
    JSON.parse(image.dataset.frames).map(async ([step, x, y, png, path, slide]) => {
      const patch = png && new Image();
      if (patch) await new Promise((onload) => Object.assign(patch, { onload, src: `data:image/png;base64,${png}` }));
      return { step, x, y, patch, path, slide };
    }),
  );
  const canvas = document.createElement("canvas");
  for (const name of ["width", "height"]) canvas.setAttribute(name, image.getAttribute(name));
  Object.assign(canvas, { role: "img", ariaLabel: image.alt });
  const [pen, trail] = [canvas.getContext("2d"), image.parentElement.querySelector(".trail path")];
  image.replaceWith(canvas);
  let drawn = 0;
  const show = (step) => {
    if (drawn && frames[drawn - 1].step > step) drawn = 0;
    for (; drawn < frames.length && frames[drawn].step <= step; drawn++) {
      if (frames[drawn].patch) pen.drawImage(frames[drawn].patch, frames[drawn].x, frames[drawn].y);
    }
    trail.setAttribute("d", frames.slice(0, drawn).map((frame) => frame.path).join(""));
    trail.setAttribute("transform", `translate(${-frames[drawn - 1].slide})`);
  };
  return { show, steps: [...frames.map((frame) => frame.step), Number(image.dataset.steps)] };
}

async function startPlayer(scene, autoplay) {
  const [controls, clips] = [scene.querySelector(".controls"), await Promise.all(all("img", scene).map(loadClip))];
  if (!controls) return clips.forEach((clip) => clip.show(0));
  // The slider stops wherever some clip has a frame, so a quick success can be seen beside a long failure.
  const steps = [...new Set(clips.flatMap((clip) => clip.steps))].sort((a, b) => a - b);
  const [button, slider, label] = controls.children;
  let timer = null;
  const show = (frame) => {
    slider.value = frame;
    label.value = slider.ariaValueText = `step ${steps[frame].toLocaleString("en")}`;
    for (const clip of clips) clip.show(steps[frame]);
  };
  const pause = () => {
    clearInterval(timer);
    [timer, button.textContent] = [null, "Play"];
  };
  const tick = () => (slider.value === slider.max || !scene.offsetParent ? pause() : show(slider.valueAsNumber + 1));
  const play = () => {
    if (slider.value === slider.max) show(0);
    [timer, button.textContent] = [setInterval(tick, 80), "Pause"];
  };
  button.onclick = () => (timer ? pause() : play());
  slider.oninput = () => (pause(), show(slider.valueAsNumber));
  [slider.max, controls.hidden] = [steps.length - 1, false];
  show(steps.length - 1);
  if (autoplay && !matchMedia("(prefers-reduced-motion: reduce)").matches) play();
}

function startPlayers(root) {
  all(".scene:has(img):not([data-started])", root).forEach((scene, index) => {
    scene.dataset.started = "";
    startPlayer(scene, index === 0);
  });
}
