import sys

import requests

url, case, body = sys.argv[1:]
reply = requests.post(url, data=body, headers={"Case": case, "Content-Type": "text/plain"})
print(reply.text, end="")
