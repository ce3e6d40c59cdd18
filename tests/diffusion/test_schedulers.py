import math

import pytest
import torch
from diffusers import EDMDPMSolverMultistepScheduler, EDMEulerScheduler
from hypothesis import given
from hypothesis import strategies as st

from pipeline.diffusion.edm import Preconditioning
from pipeline.diffusion.sampling import denoising_steps
from pipeline.diffusion.schedulers import SAMPLERS, EDMStochasticScheduler, Transition, coefficient_preserving

MEAN, STD = 0.4, 0.3
GRID = {"sigma_min": 0.002, "sigma_max": 80.0, "sigma_data": 0.6}


def exact_denoiser(x, sigma):
    return MEAN + STD**2 / (STD**2 + sigma**2) * (x - MEAN)


def noise(count=40):
    return torch.randn(count, 1, 28, 28, generator=torch.Generator().manual_seed(0))


def solve(scheduler, steps):
    return list(denoising_steps(exact_denoiser, scheduler, noise(), steps, torch.Generator().manual_seed(1)))[-1].next_x


@pytest.mark.parametrize(("name", "steps"), [("euler", 200), ("heun", 40), ("dpm++", 40)])
def test_ode_samplers_recover_a_gaussian(name, steps):
    x = solve(SAMPLERS[name](**GRID), steps)
    assert x.mean() == pytest.approx(MEAN, abs=0.01)
    assert x.std() == pytest.approx(STD, rel=0.03)


def test_the_stochastic_sampler_recovers_a_gaussian_as_its_steps_shrink():
    x = solve(EDMStochasticScheduler(**GRID, eta=0.15, noisy_above=0), 400)
    assert x.mean() == pytest.approx(MEAN, abs=0.01)
    assert x.std() == pytest.approx(STD, rel=0.04)
    assert torch.corrcoef(torch.stack([x.flatten(), noise().flatten()]))[0, 1].abs() < 0.5


@pytest.mark.parametrize(("name", "order"), [("euler", 1), ("heun", 2)])
def test_order_of_convergence(name, order):
    exact = MEAN + (noise() * math.hypot(80, 1) - MEAN) * STD / math.hypot(80, STD)
    coarse, fine = ((solve(SAMPLERS[name](**GRID), steps) - exact).abs().mean() for steps in (30, 60))
    assert math.log2(coarse / fine) == pytest.approx(order, abs=0.2)


def test_no_exploration_is_diffusers_dpm_solver():
    assert torch.allclose(
        solve(EDMStochasticScheduler(**GRID, eta=0), 12), solve(EDMDPMSolverMultistepScheduler(**GRID), 12), atol=1e-4
    )


@pytest.mark.parametrize("kind", [EDMEulerScheduler, EDMDPMSolverMultistepScheduler])
@torch.no_grad()
def test_pipeline_agrees_with_the_loop_that_diffusers_documents(pipe, kind):
    pipe.scheduler = kind.from_config(pipe.scheduler.config)
    scheduler, labels = kind.from_config(pipe.scheduler.config), torch.tensor([3, 1, 4])
    scheduler.set_timesteps(8)
    x = noise(3) * scheduler.init_noise_sigma
    for t in scheduler.timesteps:
        x = scheduler.step(pipe.unet(scheduler.scale_model_input(x, t), t, labels), t, x).prev_sample
    assert torch.allclose(pipe(labels, 1, 8, latents=noise(3), output_type="latent").images, x, atol=1e-3)


@given(st.floats(0.01, 80))
def test_preconditioning_gives_unit_inputs_and_targets(sigma):
    c = Preconditioning.at(torch.tensor(sigma, dtype=torch.float64), 0.6)
    assert c.c_in.item() ** 2 * (0.6**2 + sigma**2) == pytest.approx(1)
    assert ((1 - c.c_skip.item()) * 0.6) ** 2 + (c.c_skip.item() * sigma) ** 2 == pytest.approx(c.c_out.item() ** 2)


@given(st.floats(0.1, 20), st.floats(0.1, 0.9), st.floats(0.1, 1))
def test_transitions_match_torch_distributions(sigma, shrink, eta):
    x, denoised, other = noise(3).double()
    sigmas = torch.tensor([sigma, sigma * shrink], dtype=torch.float64)
    p, q = (Transition.of(x, d, sigmas[0], *coefficient_preserving(sigmas[1], eta)) for d in (denoised, other))
    normal_p, normal_q = (torch.distributions.Normal(t.mean, t.std) for t in (p, q))
    action = p.sample(torch.Generator().manual_seed(2))
    assert torch.allclose(p.log_prob(action), normal_p.log_prob(action))
    assert torch.allclose(p.kl(q), torch.distributions.kl_divergence(normal_p, normal_q))
    kept = (p.mean - denoised) / ((x - denoised) / sigma)
    assert torch.allclose(kept**2 + p.std**2, sigmas[1] ** 2), "the noise level is preserved"


def test_the_sampled_kl_estimate_matches_the_closed_form():
    policy, reference = (Transition(torch.full((200_000,), mean), torch.tensor(0.5)) for mean in (0.2, 0.0))
    action = policy.sample(torch.Generator().manual_seed(0))
    log_q = reference.log_prob(action) - policy.log_prob(action)
    assert (log_q.exp() - log_q - 1).mean() == pytest.approx(policy.kl(reference).mean().item(), rel=0.02)
