"""The hyper-ellipsoids of paper A: a Gaussian mixture with hard assignments and pruning."""

import numpy as np
import torch
from torch import Tensor, nn

# Fewer rows than this for each cluster would only memorise them.
ROWS_PER_CLUSTER = 8
CHUNK_ROWS = 256


def cluster(features: Tensor, most: int, seed: int) -> Tensor:
    """Each row's k-means cluster, numbered from 0 without gaps."""
    from sklearn.cluster import KMeans

    values = features.cpu().numpy()
    count = max(1, min(most, len(np.unique(values, axis=0)) // ROWS_PER_CLUSTER))
    labels = KMeans(count, n_init=1, max_iter=30, random_state=seed % 2**32).fit_predict(values)
    return torch.as_tensor(np.unique(labels, return_inverse=True)[1], device=features.device)


def survivors(members: Tensor, clusters: int, prune: float) -> Tensor:
    """Eq. 15: the clusters that hold at least `prune` times as many rows as the largest."""
    sizes = torch.bincount(members, minlength=clusters)
    return (sizes >= prune * sizes.max()) & (sizes > 0)


class Mixture(nn.Module):
    """Pruned components stay in the buffers, marked dead, so that no shape ever changes."""

    means: Tensor
    whiteners: Tensor
    """For each component, the W with W' W = inverse covariance."""
    log_determinants: Tensor
    alive: Tensor

    def __init__(self, features: Tensor, members: Tensor, ridge: float, prune: float) -> None:
        """Start from a clustering. The ridge is a share of the features' mean variance now."""
        super().__init__()
        count, width = int(members.max()) + 1, features.shape[1]
        self.ridge = ridge * float(features.double().var(0).mean())
        self.prune = prune
        self.register_buffer("means", torch.zeros(count, width))
        self.register_buffer("whiteners", torch.zeros(count, width, width))
        self.register_buffer("log_determinants", torch.zeros(count))
        self.register_buffer("alive", torch.ones(count, dtype=torch.bool))
        self._estimate(features, members)

    def refit(self, features: Tensor) -> None:
        """One round of EM: give each row to its likeliest component, prune, and re-estimate."""
        members = self._likeliest(features)
        self.alive &= survivors(members, len(self.alive), self.prune)
        orphans = ~self.alive[members]
        if orphans.any():
            members[orphans] = self._likeliest(features[orphans])
        self._estimate(features, members)

    def drop_dead(self) -> None:
        self.means, self.whiteners, self.log_determinants, self.alive = (
            values[self.alive]
            for values in (self.means, self.whiteners, self.log_determinants, self.alive)
        )

    def distances(self, features: Tensor) -> Tensor:
        """(rows, components): (z - mean)' covariance^-1 (z - mean), dead components included."""
        count, width = self.means.shape
        # With the components innermost, the sum adds whole vectors.
        offsets = -(self.whiteners @ self.means[:, :, None]).transpose(0, 1).flatten()
        weights = self.whiteners.transpose(0, 1).flatten(0, 1)
        whitened = nn.functional.linear(features, weights, offsets).view(-1, width, count)
        return (whitened * whitened).sum(1)

    def nearest_distance(self, features: Tensor) -> Tensor:
        """Eq. 21's distance. Only the nearest component enters the gradient."""
        with torch.no_grad():
            nearest = self.distances(features).where(self.alive, torch.inf).argmin(1)
        offsets = features - self.means[nearest]
        return (self.whiteners[nearest] @ offsets[:, :, None]).square().sum((1, 2))

    def _likeliest(self, features: Tensor) -> Tensor:
        penalties = self.log_determinants.where(self.alive, torch.inf)
        chunks = features.split(CHUNK_ROWS)
        return torch.cat([(self.distances(chunk) + penalties).argmin(1) for chunk in chunks])

    def _estimate(self, features: Tensor, members: Tensor) -> None:
        sizes = torch.bincount(members, minlength=len(self.alive)).tolist()
        groups = [g for g in features[members.argsort(stable=True)].double().split(sizes) if len(g)]
        means = torch.stack([group.mean(0) for group in groups])
        centred = (group - mean for group, mean in zip(groups, means, strict=True))
        covariances = torch.stack([group.T @ group / len(group) for group in centred])
        identity = torch.eye(features.shape[1], dtype=torch.float64, device=features.device)
        factors = torch.linalg.cholesky_ex(covariances + self.ridge * identity).L
        whiteners = torch.linalg.solve_triangular(factors, identity, upper=False)
        self.means[self.alive] = means.float()
        self.whiteners[self.alive] = whiteners.float()
        self.log_determinants[self.alive] = 2 * factors.diagonal(0, 1, 2).log().sum(1).float()
