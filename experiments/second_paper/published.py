"""The figures that Kalpana, Saravanan and Vivekanandan (2011) print, misprints included."""

# Rows, columns with the class, and classes.
TABLE_A = {
    "anneal": (898, 39, 5),
    "contact-lenses": (24, 5, 3),
    "glass": (214, 10, 6),
    "iris": (150, 5, 3),
    "letter": (20000, 17, 26),
    "lymph": (148, 19, 4),
    "segment-challenge": (1500, 20, 7),
    "soybean": (683, 63, 19),
    "splice": (3190, 62, 3),
    "vehicle": (846, 19, 4),
    "vowel": (990, 14, 11),
    "waveform-5000": (5000, 41, 3),
    "weather": (14, 5, 2),
    "zoo": (101, 18, 7),
}

# Percent correct of naive Bayes, C4.5 and k-NN: with all features (b), a filter (c) and a wrapper (d).
TABLE_B = {
    "anneal": (86.59, 98.57, 97.27),
    "contact-lenses": (76.17, 83.50, 74.67),
    "glass": (49.45, 67.63, 66.04),
    "iris": (95.53, 94.73, 95.73),
    "letter": (64.07, 88.03, 95.50),
    "lymph": (83.13, 75.84, 84.18),
    "segment-challenge": (80.17, 96.79, 95.25),
    "soybean": (92.94, 91.78, 90.12),
    "splice": (95.41, 94.03, 79.86),
    "vehicle": (44.68, 72.28, 70.17),
    "vowel": (62.90, 80.20, 93.39),
    "waveform-5000": (80.01, 75.25, 79.29),
    "weather": (57.50, 47.50, 71.00),
    "zoo": (94.97, 92.61, 95.05),
}
TABLE_C = {
    "anneal": (86.04, 97.12, 92.56),
    "contact-lenses": (72.83, 81.50, 65.17),
    "glass": (48.02, 69.15, 66.15),
    "iris": (95.93, 94.80, 95.93),
    "letter": (65.52, 88.26, 94.43),
    "lymph": (78.24, 75.49, 81.73),
    "segment-challenge": (81.90, 95.94, 92.54),
    "soybean": (92.53, 90.31, 85.01),
    "splice": (95.84, 94.37, 84.65),
    "vehicle": (47.61, 67.10, 62.27),
    "vowel": (62.42, 77.97, 78.56),
    "waveform-5000": (80.08, 76.99, 84.63),
    "weather": (58.00, 56.00, 70.00),
    "zoo": (93.29, 93.28, 85.46),
}
TABLE_D = {
    "anneal": (80.17, 98.22, 87.53),
    "contact-lenses": (83.33, 87.50, 79.17),
    "glass": (49.40, 72.42, 65.30),
    "iris": (94.87, 92.66, 94.00),
    "letter": (65.90, 88.12, 94.77),
    "lymph": (82.60, 77.03, 81.94),
    "segment-challenge": (81.11, 95.73, 93.60),
    "soybean": (92.59, 91.80, 87.85),
    "splice": (95.85, 94.10, 84.93),
    "vehicle": (44.56, 72.34, 69.06),
    "vowel": (67.46, 81.41, 81.55),
    "waveform-5000": (80.69, 74.84, 84.40),
    "weather": (52.00, 64.29, 64.28),
    "zoo": (94.47, 91.08, 88.90),
}

# Percent correct of naive Bayes and C4.5. The last two rows share the paper's one "mixed" column.
TABLE_E = {
    "all": (95.53, 96.0),
    "CFS": (96.0, 96.0),
    "sepals": (79.33, 72.6667),
    "sepal width, petal length": (92.0, 94.666),
    "sepal width, petal width": (92.0, 94.666),
}

# Percent correct of naive Bayes and C4.5, then the tree's leaves and nodes. The paper calls a tree's
# two counts "depth" and "leaves"; the smaller one must be the leaves.
TABLE_F = {"all": (92.94, 91.78, 61, 93), "CFS": (92.5329, 90.3367, 77, 113)}
TABLE_F_SECONDS = {"all": (0.2, 0.11), "CFS": (8.49, 0.25)}
