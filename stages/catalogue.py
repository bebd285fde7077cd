"""Where the built-in stages and the parts of trained systems are. Each is imported only if used."""

# By subject. Each stage is the one in the file of its name.
_STAGES = {
    "frontend": "augment features read_features",
    "ubm": "adapt kmeans read_gmm score split train",
    "hmm": "align chain train_chain",
    "vq": "codebooks speaker_gmms",
    "encoder": "encoder",
    "vectors": "concatenate cosine ivectors lda nuisance plda read_vectors supervectors",
    "scoring": "calibrate fuse normalise ratio read_scores",
    "domain": "adapt_plda adapt_ubm centre route",
}
# The tags of all that a saved system may hold, by module. Loading one imports nothing else.
_PARTS = {
    "kernels.evaluation.fusion": "fusion",
    "kernels.frontend": "analysis filter_bank shaping",
    "kernels.states": "search states",
    "kernels.vad.network": "network",
    "stages.domain.scorers": "selected_cohort routed",
    "stages.encoder.front_ends": "front_end",
    "stages.encoder.vectors": "encoder encoder_vectors",
    "stages.frontend.detector": "detected_speech",
    "stages.frontend.frames": "cepstra frames detected_frames",
    "stages.frontend.read_features": "ready_made",
    "stages.hmm.background": "chain_background alignments",
    "stages.scoring.scorers": "normalised mean fused calibrated side_seconds",
    "stages.scoring.quality": "speech_seconds",
    "stages.ubm.adaptation": "evidence speakers",
    "stages.ubm.inner_products": "inner_products model_vectors evidence_vectors supervectors",
    "stages.ubm.likelihoods": "speaker_decoders decoded_tests separate_alignments speaker_states "
    "test_frames top_components",
    "stages.ubm.mixtures": "mixture_background",
    "stages.vectors.transforms": "even_supervectors factor_evidence ivectors without_nuisance "
    "discriminated plda_vectors unit_vectors concatenated",
    "stages.vq.codebooks": "codebooks loaded_codebooks unquantised quantisation",
    "stages.vq.speaker_gmms": "speaker_gmms speaker_mixtures baselines heard_tests own_likelihood",
}

STAGE_MODULES = dict(
    sorted((n, f"segvox.stages.{at}.{n}") for at, names in _STAGES.items() for n in names.split())
)
PART_MODULES = {tag: f"segvox.{at}" for at, tags in _PARTS.items() for tag in tags.split()}
