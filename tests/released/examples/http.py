import time

from gradio_client import Client

client = Client("http://127.0.0.1:7860")
samples = client.predict(checkpoint="base", digits="035", count=4, guidance=2.0, seed=0, api_name="/sample")
print(samples[0]["digit"], samples[0]["label"], samples[0]["image"][:22])

run = client.predict(digits="5", seconds=20, settings={"bold": 0.5}, api_name="/finetune")
while client.predict(run, api_name="/run_status")["metrics"]["iteration"] < 3:
    time.sleep(0.5)
client.predict(run, api_name="/stop")
tuned = client.predict(checkpoint=run, digits="5", api_name="/sample")
