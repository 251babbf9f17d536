"""`report.html`: one page that needs no network.

Words and tables are plain HTML. The scripts in `assets/` draw the figures from data that the page carries.
"""

from downscale.outputs.report.content import ReportContent
from downscale.outputs.report.page import write_report

__all__ = ["ReportContent", "write_report"]
