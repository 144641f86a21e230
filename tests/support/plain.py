"""The methods as their definitions read, on the stock padded model. It shares only weights with the product."""

import torch
import torch.nn.functional as F


class Plain:
    def __init__(self, model, name, records, layer=0, site="hidden"):
        self.hf, self.head, self.name, self.records = model.encoder.hf, model.heads[name], name, records
        nested = name == "choice"
        rows, types = (
            [x for r in records for x in (r[key] if nested else [r[key]])] for key in ("token_id", "type_id")
        )
        longest = max(map(len, rows))
        self.ids = torch.tensor([row + [self.hf.config.pad_token_id] * (longest - len(row)) for row in rows])
        self.types = torch.tensor([row + [0] * (longest - len(row)) for row in types])
        self.mask = torch.tensor([[1] * len(row) + [0] * (longest - len(row)) for row in rows])
        self.labels = (
            [tag for r in records for tag in r["label"] if tag >= 0]
            if name == "times"
            else [r["label"] for r in records]
        )
        self.layer, self.site = layer, site

    def hidden(self):
        types = {} if self.hf.config.model_type in ("distilbert", "modernbert") else {"token_type_ids": self.types}
        return self.hf(input_ids=self.ids, attention_mask=self.mask, **types).last_hidden_state

    def f(self, delta=0.0):
        """The outputs of each row, or of each word, with δ added at the site."""
        block = self.hf.encoder.layer[self.layer - 1]
        module = (
            self.hf.embeddings
            if self.layer == 0
            else block.attention.output
            if self.site == "attention"
            else block.output
        )

        def add(_, __, output):
            self.x = output.detach()
            return output + delta

        with module.register_forward_hook(add):
            return self.read(self.hidden())

    def read(self, hidden):
        head = self.head
        if self.name == "times":
            return [
                head.output(hidden[n, at])
                for n, r in enumerate(self.records)
                for at, tag in enumerate(r["label"])
                if tag >= 0
            ]
        if self.name == "choice":
            return head.output(head.pooler(hidden[:, 0]).tanh())[:, 0].split([len(r["ruid"]) for r in self.records])
        read = [hidden[n, [0, *r.get("events", [])]].flatten() for n, r in enumerate(self.records)]
        return [head.output(head.pooler(x).tanh()) for x in read]

    def loss(self, outputs, labels=None):
        pairs = zip(outputs, labels or self.labels, strict=True)
        each = [(z[0] - y) ** 2 if self.name == "amount" else -z.log_softmax(0)[y] for z, y in pairs]
        return sum(each) / len(each)

    def distance(self, kind, outputs, clean):
        def kl(p, q):
            return F.kl_div(q.log(), p, reduction="sum")

        def one(z, z0):
            if self.name == "amount":
                return (z[0] - z0[0]) ** 2
            q, p = z.softmax(0), z0.softmax(0)
            return {
                "kl": kl(p, q),
                "sym_kl": kl(p, q) + kl(q, p),
                "js": (kl(p, (p + q) / 2) + kl(q, (p + q) / 2)) / 2,
                "hellinger": 1 - (p * q).sqrt().sum(),
            }[kind]

        return sum(one(z, z0) for z, z0 in zip(outputs, clean, strict=True)) / len(clean)

    def padded(self, packed):
        out = torch.zeros(*self.mask.shape, packed.shape[-1])
        out[self.mask.bool()] = packed
        return out

    def rms(self):
        mask = self.mask[..., None]
        return ((self.x**2 * mask).sum((1, 2), keepdim=True) / (mask.sum(1, keepdim=True) * self.x.shape[-1])).sqrt()

    def start(self, noise, s):
        delta = self.padded(noise) * s["noise_var"]
        return self.project(delta * self.rms(), s) if s["rule"] in ("relative", "steepest") else delta

    def size(self, x, s):
        return torch.linalg.vector_norm(x.double(), float("inf") if s["p_norm"] == "inf" else 2, -1, keepdim=True)

    def unit(self, s):
        return (
            1
            if s["rule"] not in ("relative", "steepest")
            else self.rms() * (1 if s["p_norm"] == "inf" else self.x.shape[-1] ** 0.5)
        )

    def project(self, delta, s):
        bound = s["epsilon"] * self.unit(s)
        if s["p_norm"] == "inf":
            return torch.minimum(torch.maximum(delta, -torch.as_tensor(bound)), torch.as_tensor(bound))
        return (delta * (bound / self.size(delta, s)).clamp(max=1)).float()

    def step(self, delta, g, s):
        eta = s["step_size"]
        if s["rule"] == "paper":
            delta = self.project(delta + eta * g, s)
        elif s["rule"] == "authors":
            delta = delta + eta * g / (self.size(g, s) + 1e-6)
        elif s["rule"] == "steepest" and s["p_norm"] == "inf":
            delta = self.project(delta + eta * self.unit(s) * g.sign(), s)
        elif s["rule"] == "mtdnn":
            delta = delta + eta * g * len(self.labels)
            delta = delta / (self.size(delta, s) + s["epsilon"])
        else:
            delta = self.project((delta + eta * self.unit(s) * (g / self.size(g, s)).nan_to_num()).float(), s)
        return delta.float().detach() * self.mask[..., None]

    def gradient(self, objective, delta):
        delta = delta.clone().requires_grad_()
        return torch.autograd.grad(objective(self.f(delta)), delta)[0]

    def upstream_search_loss(self, outputs, clean):
        if self.name == "amount":
            return self.distance("", outputs, clean)

        def odds(z):
            return -(1 / (z.detach().softmax(0) + 1e-6) - 1 + 1e-6).log()

        return sum(2 * (z.softmax(0) * (odds(z) - odds(z0))).sum() for z, z0 in zip(outputs, clean, strict=True)) / len(
            clean
        )

    def total(self, name, s, noise, wrong):
        """The loss of a method. Every random tensor is `noise`, and PKG-ADV's targets are `wrong`."""
        clean = self.f()
        fixed = [z.detach() for z in clean]
        start = self.start(noise, s)
        if name == "freelb":
            delta, total = start, 0
            for _ in range(s["k"]):
                total = total + self.loss(self.f(delta)) / s["k"]
                delta = self.step(delta, self.gradient(self.loss, delta), s)
            return total

        def search(objective):
            delta = start
            for _ in range(s["k"]):
                delta = self.step(delta, self.gradient(objective, delta * (s["search"] == "exact")), s)
            return delta

        def divergence(outputs):
            return self.distance(s["divergence"], outputs, fixed)

        total = s["clean_weight"] * self.loss(clean)
        if name in ("alice", "ml_alice", "pkg_adv", "fast_alice", "pgd"):
            targeted = name == "pkg_adv" and self.name != "amount"
            first = search((lambda outputs: -self.loss(outputs, wrong)) if targeted else self.loss)
            total = total + self.loss(self.f(first))
        if name == "pgd":
            return total
        if name == "fast_alice":
            second = first
        elif name == "rdrop":
            second = 0.0
        elif name == "random":
            second = self.step(start, self.padded(noise), s)
        elif s["search"] == "reuse":
            own = None if self.name == "amount" else [int(z.argmax()) for z in clean]
            second = search(lambda outputs: self.loss(outputs, own))
        else:
            second = search(
                (lambda outputs: self.upstream_search_loss(outputs, fixed)) if s["rule"] == "mtdnn" else divergence
            )
        return total + s["alpha"] * self.distance(s["divergence"], self.f(second), clean if s["two_sided"] else fixed)


class PlainPacks(Plain):
    """Each context with its rows as one sequence of the stock model, under a 4D mask."""

    def __init__(self, model, name, records, layer=0, site="hidden"):
        super().__init__(model, name, records, layer, site)
        separator = model.tokenizer.backend.encode("a").ids[-1]
        packs, self.units = {}, []  # a token is (id, type, position, row, role)
        for record in records:
            nested = name == "choice"
            for ids, types in zip(
                *(record[x] if nested else [record[x]] for x in ("token_id", "type_id")), strict=True
            ):
                end = len(ids)
                if name != "order":
                    end = ids.index(separator) + (2 if "roberta" in self.hf.config.model_type else 1)
                context = tuple((ids[at], types[at], at, 0, 0) for at in range(end))
                pack, row = packs.setdefault(context, list(context)), len(self.units) + 1
                start, events = len(pack), record.get("markers", [])
                pack += [(ids[at], types[at], at, row, 0) for at in range(end, len(ids))]
                pack += [(ids[at], types[at], at, row, role) for role, at in enumerate(events, 1)]
                self.units.append((list(packs).index(context), list(range(start, len(pack))), events))
        longest, padding = max(map(len, packs.values())), (self.hf.config.pad_token_id, 0, 0, -1, 0)
        table = torch.tensor([pack + [padding] * (longest - len(pack)) for pack in packs.values()])
        self.ids, self.types, self.positions, self.rows, self.roles = table.unbind(-1)
        self.mask = (self.rows >= 0).long()

    def hidden(self):
        vectors = self.hf.embeddings.word_embeddings(self.ids)
        for role in (1, 2) if self.name == "order" else ():
            vectors = vectors + (self.roles == role)[..., None] * self.head.pooling.roles[role - 1]
        sees = (self.rows[:, None] == 0) | (self.rows[:, None] == self.rows[..., None])
        return self.hf(
            inputs_embeds=vectors,
            token_type_ids=self.types,
            position_ids=self.positions + 2 * ("roberta" in self.hf.config.model_type),
            attention_mask=torch.where(sees[:, None], 0.0, -1e9),
        ).last_hidden_state

    def read(self, hidden):
        outputs = []
        for pack, own, events in self.units:
            x = hidden[pack, own].mean(0)
            if events:
                first, second = hidden[pack, own]
                x = torch.cat([*hidden[pack, events], first, second, first * second, first - second])
            outputs.append(self.head.output(self.head.pooler(x).tanh()))
        return torch.cat(outputs).split([len(r["ruid"]) for r in self.records]) if self.name == "choice" else outputs
