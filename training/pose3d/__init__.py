"""Čech, Franc and Matas (2014): local classifiers whose summed scores are maximised over the head's six pose
parameters.
"""
