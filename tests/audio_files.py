"""Makes audio files for tests: SPHERE, M4A, and shorten by a literal encoder."""

import itertools

import numpy as np

DIFF0, DIFF1, DIFF2, DIFF3, QUIT, BLOCK_SIZE, BIT_SHIFT, LPC, ZEROS = range(9)
POLYNOMIALS = {DIFF1: [1], DIFF2: [2, -1], DIFF3: [3, -3, 1]}


def voice(samples, channels=1, seed=0):
    """int16 (samples, channels): coloured noise whose level swells and fades."""
    noise = np.random.default_rng(seed).normal(size=(channels, samples))
    coloured = np.stack([np.convolve(row, 0.8 ** np.arange(20))[:samples] for row in noise], 1)
    level = 600 * (1.02 + np.sin(np.arange(samples) / 700))
    return (coloured * level[:, None] + 40).astype(np.int16)


def sphere(data, *, header_size=1024, **fields):
    """A field given as None is left out."""
    usual = {"sample_rate": 8000, "channel_count": 1, "sample_n_bytes": 2}
    lines = ["NIST_1A", f"{header_size:7d}"]
    for name, value in (usual | {"sample_byte_format": "01"} | fields).items():
        if value is not None:
            kind = {int: "i", float: "r", str: f"s{len(str(value))}"}[type(value)]
            lines.append(f"{name} -{kind} {value}")
    return "\n".join([*lines, "end_head\n"]).encode().ljust(header_size) + data


def pcm_sphere(samples, *, shortened=False, checksum=True, **encoding):
    return sphere(
        shorten(samples, **encoding) if shortened else samples.astype("<i2").tobytes(),
        sample_count=len(samples),
        channel_count=samples.shape[1],
        sample_coding="pcm,embedded-shorten-v2.00" if shortened else "pcm",
        sample_checksum=int(samples.sum()) % 65536 if checksum else None,
    )


def write_m4a(path, samples, rate=16000, codec="aac", **options):
    import av

    layout = {1: "mono", 2: "stereo"}[samples.shape[1]]
    with av.open(str(path), "w", format="ipod", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="s16", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))


def rice(number, width):
    return "0" * (number >> width) + f"{(1 << width) | number & ((1 << width) - 1):b}"


def signed_rice(number, width):
    return rice(2 * number if number >= 0 else -2 * number - 1, width + 1)


def long(number):
    return rice(number.bit_length(), 2) + rice(number, number.bit_length())


def stream(bits, version=2):
    bits += "0" * (-len(bits) % 32)
    return b"ajkg" + bytes([version]) + int(bits, 2).to_bytes(len(bits) // 8, "big")


def shorten(
    values,
    *,
    sample_type=5,
    version=2,
    block=256,
    means=4,
    commands=(DIFF1, DIFF2),
    weights=(),
    shift=0,
    width=None,
    skipped=0,
):
    """Encodes (samples, channels), whose lowest `shift` bits must be 0, taking commands in turn."""
    n_channels, commands = values.shape[1], itertools.cycle(commands)
    bits = [long(n) for n in (sample_type, n_channels, block, len(weights), means, skipped)]
    bits += [rice(7, 7) * skipped, rice(BIT_SHIFT, 2), rice(shift, 2)]
    pasts = [[0] * max(3, len(weights)) for _ in range(n_channels)]
    past_means = [[0] * means for _ in range(n_channels)]
    new = version == 2
    for start in range(0, len(values), block):
        blocks = (values[start : start + block].T >> shift).tolist()
        size = len(blocks[0])
        if size != block:
            bits += [rice(BLOCK_SIZE, 2), long(size)]
        for samples, past, recent in zip(blocks, pasts, past_means, strict=True):
            mean = int((sum(recent[-means:]) + new * (means // 2)) / means) if means else 0
            command = next(commands) if any(samples) else ZEROS
            errors = _errors(samples, past, command, mean >> new * shift, weights, 32 * new)
            bits.append(_block(command, errors, weights, width))
            recent.append(int((sum(samples) + new * (size // 2)) / size) << new * shift)
    return stream("".join([*bits, rice(QUIT, 2)]), version)


def _errors(samples, past, command, mean, weights, rounding):
    errors = []
    for sample in samples:
        if command == LPC:
            terms = (weight * (past[-lag] - mean) for lag, weight in enumerate(weights, 1))
            prediction = mean + ((rounding + sum(terms)) >> 5)
        elif command in POLYNOMIALS:
            prediction = sum(a * past[-lag] for lag, a in enumerate(POLYNOMIALS[command], 1))
        else:
            prediction = mean
        errors.append(sample - prediction)
        past.append(sample)
    return errors


def _block(command, errors, weights, width):
    if command == ZEROS:
        return rice(ZEROS, 2)
    if width is None:
        width = int(np.log2(max(1, np.log(2) * np.abs(errors).mean())))
    bits = [rice(command, 2), rice(width, 3)]
    if command == LPC:
        bits += [rice(len(weights), 2), *(signed_rice(weight, 5) for weight in weights)]
    return "".join(bits + [signed_rice(error, width) for error in errors])
