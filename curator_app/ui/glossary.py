"""Our terms, each in a sentence of Markdown. Pages show them, and `docs/glossary.md` lists the same sentences."""

GLOSSARY = {
    "teacher": "A **teacher** is a slow, accurate network that labels faces for you.",
    "student": "A **student** is the small, fast model that you train on the labels, and ship.",
    "detector": "The **detector** finds the faces in a photo.",
    "ERT": "**ERT** (ensemble of regression trees) is dlib's kind of student.",
    "LBF": "**LBF** (local binary features) is OpenCV's kind of student.",
    "GTX": "**GTX** is data augmentation: training faces are rotated, darkened, blurred and occluded.",
    "pose3d": "**pose3d** fits a 3D face to a photo, and gives seven points and the head's pose.",
    "champion": "The **champion** is your best student so far, as chosen on validation faces.",
    "snapshot": "A **snapshot** is the frozen list of labels that one training read.",
    "scheme": "A **scheme** says which points a face has, and in what order.",
    "domain": "A **domain** is a kind of picture, such as low light, that is scored separately.",
    "split": "A face's **split** is its use: train to learn from, validation to choose by, test to report on.",
    "subject": "A **subject** is one person or one video. Its photos stay in one split.",
    "copy": "A **copy** is a near-duplicate: the same picture resized, cropped or rotated, or a video's next frame.",
    "confidence": (
        "**Confidence** is a model's own estimate, from 0 to 1: a teacher's that its points are right, "
        "and a student's that it holds a face."
    ),
    "error": (
        "**Error** (NME) is the mean distance from a model's points to people's, in % of the distance between the "
        "pupils, or of the face's size where an eye is hidden. Lower is better."
    ),
    "agreement": (
        "**Distance from the teacher** (agreement) is measured like error, but against a model's labels, so it is no "
        "proof of accuracy. Lower is better."
    ),
    "failure": "A **failure** is a face with an error above 8% of the pupil distance, or 5% of the face's size.",
    "verdict": "A **verdict** accepts or rejects one version of a face's label.",
    "session": "A **session** is a named queue of faces to review, which several people can share.",
    "rule": "A **rule** retrains a model by itself, such as after every 50 verdicts.",
}
