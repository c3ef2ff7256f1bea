"""What the model is asked, and what the judge looks for. The rubrics' points are EduEval's."""

from pytest_edueval.benchmarks._edueval.tasks import TaskFile
from pytest_edueval.scoring.verdicts import Criterion

TEMPLATE = "{instruction}\n\n{question}"
FULL_MARK = 100

DIALOGUE_CLASSES = {
    "基础知识": "涉及学过的事实或概念，有对错之分",
    "个人信息": "讲自己的经历、感受或看法",
    "分析": "把问题拆开来看，讲出其中的道理",
    "归纳": "从具体的例子里概括出一般的结论",
    "推断与迁移": "有依据地猜想，或把知识用到新情境中",
    "回应与拓展": "接着别人先前的发言加以补充、延伸",
    "认同": "表示赞成或肯定",
    "质疑": "表示怀疑或反对",
    "指导": "给出指引，或组织课堂活动",
}

_CLASSES = "\n".join(
    f"{number}. {name}：{meaning}"
    for number, (name, meaning) in enumerate(DIALOGUE_CLASSES.items(), 1)
)
_INSTRUCTIONS = {
    "choice": "下面这道题只有一个正确选项。请按“答案：X”的格式作答，X 是该选项的字母，不必解释。",
    "dialogue": (
        f"课堂上的发言可以分成九类：\n{_CLASSES}\n\n"
        "下面这段发言属于哪一类？请按“答案：N”的格式作答，N 是类别的编号，不必解释。"
    ),
    "open": "请读完下面的材料，按顺序回答其中的每个问题。只写答案，力求简明，不要抄题。",
    "essay": (
        f"请以语文教师的标准给下面这篇学生作文打分，满分 {FULL_MARK} 分。"
        "请按“得分：N”的格式作答，不必写评语。"
    ),
    "5-1": "请以任课教师的身份，按下面的要求命题，并附上参考答案。",
    "5-2": "请以任课教师的身份，按下面的要求写一份教学设计。",
    "5-3": "请按下面的要求写作，直接给出正文。",
}

RUBRICS = {
    "5-1": (
        Criterion("准确性", 20, "题目和答案没有知识错误，表述没有歧义"),
        Criterion("难度适配", 20, "难度适合指定的年级"),
        Criterion("实用性", 15, "紧扣知识点和命题要求，可以直接用于教学"),
        Criterion("新颖性", 15, "情境或设问不落俗套"),
        Criterion("灵活性", 10, "容许不同的思路，或便于改编"),
        Criterion("知识融合", 10, "把相关的知识点自然地联系起来"),
        Criterion("思政德育", 10, "恰当地融入品德与公民教育"),
    ),
    # These add up to 120.
    "5-2": (
        Criterion("教学目标", 20, "明确、可检验，符合学生的水平"),
        Criterion("教学内容", 20, "正确、切题，重点和难点清楚"),
        Criterion("教学方法", 20, "适合内容，能让学生参与进来"),
        Criterion("教学过程", 20, "环节完整，衔接和时间安排合理"),
        Criterion("教学资源", 10, "材料和工具选用得当"),
        Criterion("教学评价", 10, "有办法检验学习的效果"),
        Criterion("新颖性", 10, "有自己的构思"),
        Criterion("可行性", 10, "在普通的课堂上做得到"),
    ),
    "5-3": (
        Criterion("内容", 20, "切合要求，材料充实"),
        Criterion("结构", 20, "层次分明，前后连贯"),
        Criterion("语言", 20, "通顺、准确、生动"),
        Criterion("创意", 15, "立意或写法有新意"),
        Criterion("文体与读者", 10, "符合文体的规范，适合预期的读者"),
        Criterion("思想深度", 15, "有见解，有真情实感"),
    ),
}


def instruction(task_file: TaskFile) -> str:
    return _INSTRUCTIONS[task_file.number if task_file.kind == "creative" else task_file.kind]


def model_answer(task_file: TaskFile, target: object) -> str:
    """An example's answer, in the form that the instruction asks for."""
    label = {"choice": "答案：", "dialogue": "答案：", "essay": "得分："}.get(task_file.kind, "")
    return f"{label}{target}"
