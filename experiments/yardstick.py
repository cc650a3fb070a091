"""The cost of one teacher step when the thesis is written the ordinary way.

A teacher step is: train the student on the chosen task, score it on that task
and on the target, draw a mini-state, and make one DQN update. This script does
that for one seed with NumPy, PyTorch, MiniGrid and torch-ac, at the thesis's
sizes, and prints CPU milliseconds per step as its last line.

    pip install numpy torch minigrid torch-ac
    taskset -c 0 python experiments/yardstick.py maze
    taskset -c 0 python experiments/yardstick.py four-rooms
"""

import copy
import random
import sys
import time

import numpy as np
import torch
from torch import nn

MAZE = """\
...#..#...#....G
.1....#...#.....
...#......#.7...
######5#..#.....
...#...#........
.2.#...#..6.####
...#...####.#...
#####4##....#A..
...#...#..#..###
.3.#...#..#.....
...#0..#8.#...9.""".split()
ROOM_WALLS = [(4, 1), (1, 4), (7, 4), (4, 7), (3, 4), (5, 4), (4, 3), (4, 4), (4, 5)]
ROOM_STARTS = [(1, 1), (2, 1), (2, 2), (2, 4), (2, 6), (4, 6), (6, 6), (6, 4), (6, 2), (4, 2)]


class MazeStudent:
    """Tabular Q-learning in the 11x16 maze."""

    tasks, sizes, batch = 11, (2, 4, 32), 256
    moves = ((-1, 0), (1, 0), (0, -1), (0, 1))

    def __init__(self):
        where = {mark: (r, c) for r, row in enumerate(MAZE) for c, mark in enumerate(row)}
        self.starts = [where[mark] for mark in "0123456789A"]
        self.q = np.zeros((11, 16, 4))
        self.visited = set()

    def episode(self, task, learn):
        cell = self.starts[task]
        for t in range(40):
            q = self.q[cell]
            explore = learn and random.random() < 0.01
            action = np.random.choice(4 if explore else np.flatnonzero(q == q.max()))
            r, c = cell[0] + self.moves[action][0], cell[1] + self.moves[action][1]
            after = (r, c) if 0 <= r < 11 and 0 <= c < 16 and MAZE[r][c] != "#" else cell
            won = MAZE[after[0]][after[1]] == "G"
            if learn:
                self.visited.add(cell)
                target = 0.99**t if won else 0.99 * self.q[after].max()
                q[action] += 0.5 * (target - q[action])
            if won:
                return 0.99**t
            cell = after
        return 0.0

    def train(self, task):
        for _ in range(10):
            self.episode(task, learn=True)

    def score(self, task):
        return np.mean([self.episode(task, learn=False) for _ in range(30)])

    def mini_state(self):
        cells = random.choices(list(self.visited), k=100)
        return np.array([[*cell, *self.q[cell]] for cell in cells], np.float32)


class RoomsStudent:
    """torch-ac's PPO in MiniGrid's fully observed four rooms."""

    tasks, sizes, batch = 10, (243, 3, 64), 128

    def __init__(self):
        import torch_ac
        from minigrid.core.world_object import Goal, Wall
        from minigrid.envs import EmptyEnv
        from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

        class Rooms(EmptyEnv):
            def _gen_grid(self, width, height):
                self.agent_start_dir = random.randrange(4)
                super()._gen_grid(width, height)
                self.grid.set(7, 7, None)
                self.put_obj(Goal(), 5, 6)
                for wall in ROOM_WALLS:
                    self.grid.set(*wall, Wall())

        class Net(nn.Module, torch_ac.ACModel):
            def __init__(self):
                super().__init__()
                self.trunk = nn.Sequential(
                    nn.Conv2d(3, 16, 2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 2),
                    nn.ReLU(), nn.Conv2d(32, 64, 2), nn.ReLU(), nn.Flatten(),
                )  # fmt: skip
                self.actor, self.critic = (
                    nn.Sequential(nn.Linear(256, 64), nn.Tanh(), nn.Linear(64, n)) for n in (3, 1)
                )

            def forward(self, grids):
                x = self.trunk(grids.permute(0, 3, 1, 2))
                return torch.distributions.Categorical(logits=self.actor(x)), self.critic(x)[:, 0]

        self.env, self.test_env = (
            ImgObsWrapper(FullyObsWrapper(Rooms(size=9, max_steps=40))) for _ in range(2)
        )
        self.net = Net()
        self.ppo = torch_ac.PPOAlgo(
            [self.env], self.net, num_frames_per_proc=128, recurrence=1, preprocess_obss=self.tensor
        )

    @staticmethod
    def tensor(grids, device=None):
        return torch.tensor(np.array(grids), dtype=torch.float32)

    def train(self, task):
        self.env.unwrapped.agent_start_pos = ROOM_STARTS[task]
        for _ in range(25):
            self.last, _ = self.ppo.collect_experiences()
            self.ppo.update_parameters(self.last)

    @torch.no_grad()
    def score(self, task):
        self.test_env.unwrapped.agent_start_pos = ROOM_STARTS[task]
        total = 0.0
        for _ in range(40):
            grid, over = self.test_env.reset()[0], False
            while not over:
                action = self.net(self.tensor([grid]))[0].sample().item()
                grid, reward, won, late, _ = self.test_env.step(action)
                total, over = total + reward, won or late
        return total / 40

    def mini_state(self):
        rows = torch.randint(128, (100,))
        actions = torch.eye(3)[self.last.action[rows].long()]
        return torch.cat([self.last.obs[rows].flatten(1), actions], 1).numpy()


class TeacherNet(nn.Module):
    """The parametric-behavior embedder under a Q-value head."""

    def __init__(self, n_in, n_out, width, tasks):
        super().__init__()
        self.n_in = n_in
        self.x, self.y = nn.Linear(n_in, width), nn.Linear(n_out, width)
        self.joint = nn.Linear(2 * width, 2 * width)
        self.head = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, tasks)
        )

    def forward(self, pairs):
        h = torch.cat([self.x(pairs[..., : self.n_in]), self.y(pairs[..., self.n_in :])], -1)
        return self.head(self.joint(h.relu()).relu().max(1).values)


def teacher_step_ms(student, steps):
    net = TeacherNet(*student.sizes, student.tasks)
    slow, adam = copy.deepcopy(net), torch.optim.Adam(net.parameters())
    student.train(0)
    state = student.mini_state()
    replay = [(state, 0, -1.0, state)] * student.batch  # full, so that every step updates
    began = time.process_time()
    for _ in range(steps):
        with torch.no_grad():
            greedy = int(net(torch.from_numpy(state)[None]).argmax())
        task = random.choice([greedy, random.randrange(student.tasks)])
        student.train(task)
        reward = student.score(task) - (student.score(0) < 0.6)
        replay.append((state, task, reward, state := student.mini_state()))
        s, a, r, s2 = (
            torch.tensor(np.array(x)) for x in zip(*random.sample(replay, student.batch))
        )
        with torch.no_grad():
            target = r.float() + 0.99 * slow(s2).max(1).values
        adam.zero_grad()
        nn.functional.mse_loss(net(s).gather(1, a[:, None])[:, 0], target).backward()
        adam.step()
        for old, new in zip(slow.parameters(), net.parameters()):
            old.data.lerp_(new.data, 1e-3)
    return (time.process_time() - began) / steps * 1e3


if __name__ == "__main__":
    domains = {"maze": (MazeStudent, 100), "four-rooms": (RoomsStudent, 4)}
    if len(sys.argv) != 2 or sys.argv[1] not in domains:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    make, steps = domains[sys.argv[1]]
    print(f"{teacher_step_ms(make(), steps):.1f}")
