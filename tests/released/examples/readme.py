from pipeline import DigitPipeline, read_digits

images = DigitPipeline.from_pretrained("tuned")(class_labels=[3, 1, 4], guidance_scale=2.0).images
print(read_digits(images))
