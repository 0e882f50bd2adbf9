def add(x, total, step):
    total[step] += x


def subtract(x, total, step):
    total[step] -= x
