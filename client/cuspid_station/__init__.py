"""The chairside station: images in, results to the screen and the PACS, judgements back."""

import logging
import warnings

# These libraries quote names, UIDs and addresses with tokens in them when they complain.
for _library in ("pynetdicom", "highdicom", "uvicorn"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", module="pynetdicom|highdicom")
