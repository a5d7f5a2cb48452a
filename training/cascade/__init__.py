"""The cascade of regression trees. ERT and LBF are two ways to learn one of its stages."""
