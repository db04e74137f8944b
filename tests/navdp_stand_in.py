"""NavDP's licence keeps its code out of here, so this small policy stands in for it.

It has the members that the adapter uses, and samples with a real diffusers scheduler.
"""

import torch
from diffusers import DDPMScheduler


class Policy:
    """Heads along x at `pace` units a step. Its critic likes the left."""

    device, predict_size = "cpu", 24

    def __init__(self, pace=0.6):
        self.pace, self.encodings = pace, 0
        self.noise_scheduler = DDPMScheduler(10, beta_schedule="squaredcos_cap_v2")

    def rgbd_encoder(self, images, depths):
        self.encodings += 1
        return torch.zeros(len(images), 2, 4)

    def point_encoder(self, goals):
        self.goals = goals
        return goals

    def predict_noise(self, sample, timestep, goal, seen):
        alpha = self.noise_scheduler.alphas_cumprod[timestep]
        clean = torch.tensor([self.pace, 0.0, 0.1]) + 0.05 * sample.tanh()
        return (sample - alpha.sqrt() * clean) / (1 - alpha).sqrt()

    def predict_critic(self, sample, seen):
        return sample[..., 1].mean(1)


class Agent:
    """Remembers each frame, and asks its policy."""

    def __init__(self):
        self.navi_former = Policy()

    def reset(self, batch_size, threshold):
        self.batch_size, self.stop_threshold, self.frames = batch_size, threshold, []

    def step_pointgoal(self, goals, images, depths):
        self.frames.append(images)
        goals = self.process_pointgoal(goals)
        return self.navi_former.predict_pointgoal_action(goals, images, depths)[2][:, 0]
