import torch

from pipeline import DigitPipeline, FinetuneConfig, SampleSettings, evaluate, finetune, read_digits

pipe = DigitPipeline.from_pretrained("base")
images = pipe(class_labels=[3, 1, 4], guidance_scale=2.0, generator=torch.Generator().manual_seed(0)).images
print(read_digits(images))

for progress in finetune(pipe, FinetuneConfig(digits="5", iterations=5), out="fives"):
    print(progress.iteration, progress.metrics["read"])

print(evaluate(pipe, SampleSettings(digits="5", count=100)).read)
