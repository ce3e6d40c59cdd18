import torch

from pipeline import Batch, DigitPipeline, FinetuneConfig, Loss, Objective, finetune
from pipeline.diffusion.edm import decode
from pipeline.training.policy_gradient import group_advantages
from pipeline.training.rollouts import roll_out


class Imitate(Objective):
    def collect(self, generator):
        self.asked = self.labels(generator)
        _, self.samples, _ = roll_out(self.task, self.asked, generator)
        scores = self.task.score(decode(self.samples), self.asked)
        return Batch(scores, group_advantages(scores.total, self.config.group_size))

    def losses(self, batch, generator):
        sigma = torch.tensor(3.0, device=self.task.device)
        noise = torch.randn(self.samples.shape, generator=generator).to(self.task.device)
        errors = (self.task.policy(self.samples + sigma * noise, sigma, self.asked) - self.samples).square()
        yield Loss((batch.advantages.clamp(min=0).to(errors) * errors.mean((1, 2, 3))).mean())


pipe = DigitPipeline.from_pretrained("base")
for progress in finetune(pipe, FinetuneConfig(digits="5", iterations=3, learning_rate=1e-4), objective=Imitate):
    print(progress.metrics["read"])
